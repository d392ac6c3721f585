// Random numbers that are functions of their place, so that every back end draws the same ones.

fn mix_bits(value: u32) -> u32 {
    var bits = value + 0x9e3779b9u;
    bits = (bits ^ (bits >> 16u)) * 0x85ebca6bu;
    bits = (bits ^ (bits >> 13u)) * 0xc2b2ae35u;
    return bits ^ (bits >> 16u);
}

fn draw(key: u32, place: u32) -> u32 {
    return mix_bits(mix_bits(mix_bits(key)) ^ mix_bits(place));
}

// How often a row is in a head's bootstrap sample.
fn bootstrap_count(identity: u32, row: u32) -> f32 {
    let drawn = draw(identity, row);
    return f32(0u{% for bound in poisson %} + u32(drawn >= {{bound}}u){% endfor %});
}
