// Products of a learner's vectors with the row.

// The whole team's sum of a[first + k] * b[k]. Four chains hide the latency of a long one.
#macro dot(a, b="x", first=0)
  #set chains = [4, (owned|length + 7) // 8]|min
team_sum({% for chain in range(chains) %}{{" + " if chain else ""}}({% for k in owned[chain::chains] %}{{"" if loop.first else " + "}}{{a}}[{{first + k}}] * {{b}}[{{k}}]{% endfor %}){% endfor %}){{""-}}
#endmacro
