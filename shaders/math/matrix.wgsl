{# A thread's share of a product: four rows by four columns, in a mat4x4f `sums`. #}

#macro accumulate()
sums += mat4x4f(right * left.x, right * left.y, right * left.z, right * left.w);{{""-}}
#endmacro

{# `ms` and `ns` are its rows and columns, and `shape` the product's. All loads come before any
   store, or each would wait for the store before it. #}
#macro store_sums(name)
  #for i in range(4)
    #for j in range(4)
        let held{{i}}{{j}} = {{name}}_held(min(ms[{{i}}], shape.x - 1u), min(ns[{{j}}], shape.y - 1u));
    #endfor
  #endfor
  #for i in range(4)
    #for j in range(4)
        if ms[{{i}}] < shape.x && ns[{{j}}] < shape.y { {{name}}_store(ms[{{i}}], ns[{{j}}], sums[{{i}}][{{j}}], held{{i}}{{j}}); }
    #endfor
  #endfor
#endmacro
