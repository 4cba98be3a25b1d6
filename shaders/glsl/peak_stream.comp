#version 450
// Copies the first half of a buffer to its second half.

layout(local_size_x = 128) in;
layout(set = 0, binding = 0) buffer Values { uvec4 values[]; };

void main() {
    uint index = gl_GlobalInvocationID.x;
    values[gl_NumWorkGroups.x * 128 + index] = values[index];
}
