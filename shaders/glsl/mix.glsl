// Each round depends on the one before and has no closed form, so the cost is linear in ROUNDS on any compiler.
layout(constant_id = 0) const uint ROUNDS = 1;

uint mix_rounds(uint value) {
    for (uint round = 0; round < ROUNDS; round++) {
        value = (value ^ (value >> 15)) * 0x2c1b3c6du + round;
    }
    return value;
}
