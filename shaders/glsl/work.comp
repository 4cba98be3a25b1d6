#version 450
#extension GL_GOOGLE_include_directive : require
#include "mix.glsl"

layout(local_size_x = 32, local_size_x_id = 1) in;
layout(set = 0, binding = 0) buffer Values { uint values[]; };

void main() {
    uint index = gl_GlobalInvocationID.x;
    values[index] = mix_rounds(values[index] + index + 1);
}
