#version 450
#extension GL_GOOGLE_include_directive : require
#include "mix.glsl"

layout(location = 0) out vec4 colour;

// Blending adds this up, so the image depends on how often each draw ran.
void main() {
    uint value = mix_rounds(uint(gl_FragCoord.x) * 4099u + uint(gl_FragCoord.y));
    colour = vec4(1, value & 1, (value >> 8) & 1, (value >> 16) & 1) / 255.0;
}
