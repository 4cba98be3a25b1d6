#version 450

// The side of the square that the triangle covers, from the target's corner, as a fraction of the target.
layout(push_constant) uniform Size { float side; };

void main() {
    vec2 corner = vec2(gl_VertexIndex & 1, gl_VertexIndex >> 1);
    gl_Position = vec4(corner * 4.0 * side - 1.0, 0.0, 1.0);
}
