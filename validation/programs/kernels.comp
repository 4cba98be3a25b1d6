// One source for several kernels. VALUES says how many numbers each invocation keeps alive at once,
// and so how many registers it needs.
#version 450
#extension GL_EXT_control_flow_attributes : require

layout(local_size_x = 64) in;
layout(constant_id = 3) const uint ROUNDS = 1;
layout(binding = 0) buffer Data { float data[]; };

void main() {
    uint own = gl_LocalInvocationID.x;
    float values[VALUES];
    [[unroll]] for (int i = 0; i < VALUES; i++) {
        values[i] = data[own + i];
    }
    for (uint pass = 0; pass < ROUNDS + uint(data[2000]); pass++) {
        [[unroll]] for (int i = 0; i < VALUES; i++) {
            values[i] = values[i] * values[(i + 1) % VALUES] + 0.5;
        }
    }
    float sum = 0;
    [[unroll]] for (int i = 0; i < VALUES; i++) {
        sum += values[i];
    }
    data[4096 + own] = sum;
}
