#version 450
// Multiplies and adds as fast as a device can: eight chains that do not wait for each other.

layout(local_size_x = 128) in;
layout(constant_id = 0) const uint ROUNDS = 1;
layout(constant_id = 1) const bool IS_INTEGER = false;
layout(set = 0, binding = 0) buffer Values { uvec4 values[]; };

#define FOUR_TIMES(step) step step step step

void main() {
    uvec4 seed = values[gl_LocalInvocationIndex];
    uvec4 result;
    if (IS_INTEGER) {
        uvec4 one = seed, other = seed + 1;
        for (uint i = 0; i < ROUNDS; i++) {
            FOUR_TIMES(one = one * one + seed; other = other * other + seed;)
        }
        result = one + other;
    } else {
        vec4 offset = vec4(seed & 1) / 8 + 0.1;
        vec4 one = offset, other = offset / 2;
        for (uint i = 0; i < ROUNDS; i++) {
            FOUR_TIMES(one = fma(one, one, offset); other = fma(other, other, offset);)
        }
        result = floatBitsToUint(one + other);
    }
    // No driver can know that this is never so, and none has to wait for memory.
    if (result == uvec4(0x12345678)) {
        values[gl_LocalInvocationIndex] = result;
    }
}
