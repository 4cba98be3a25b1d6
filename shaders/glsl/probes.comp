#version 450
// Adds up the light that reaches each texel of a probe, from lamps over hilly ground.

layout(local_size_x = 64) in;
layout(set = 0, binding = 0) buffer Probe { float texels[]; };

const int LAMPS = 256;
const int STEPS = 48;
const float RANGE = 24.0;

float visibility(vec2 texel, vec2 lamp) {
    float clearance = 1.0;
    for (int i = 0; i < STEPS; i++) {
        vec2 point = mix(texel, lamp, float(i) / STEPS);
        clearance = min(clearance, 1.0 - 0.5 * sin(point.x) * cos(point.y));
    }
    return clearance;
}

void main() {
    uint index = gl_GlobalInvocationID.x;
    vec2 texel = vec2(index % 256, index / 256);
    float light = 0.0;
    for (int i = 0; i < LAMPS; i++) {
        vec2 lamp = 16.0 * vec2(i % 16, i / 16);
        float falloff = max(1.0 - distance(texel, lamp) / RANGE, 0.0);
        light += falloff * visibility(texel, lamp);
    }
    texels[index] = light;
}
