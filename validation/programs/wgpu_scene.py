"""Ten frames through wgpu, with its labels, object names and own timestamps. Prints a hash of what the GPU made."""

import hashlib

import wgpu
from wgpu.backends.wgpu_native.extras import set_instance_extras

FRAMES = 10
SIDE = 64
CELLS = 4096

SHADERS = """
@group(0) @binding(0) var<storage, read_write> cells: array<u32>;

@compute @workgroup_size(64)
fn advance(@builtin(global_invocation_id) id: vec3u) {
    cells[id.x] = cells[id.x] * 22695477u + id.x + 1u;
}

@vertex
fn corner(@builtin(vertex_index) index: u32) -> @builtin(position) vec4f {
    return vec4f(vec2f(f32(index % 2u), f32(index / 2u)) * 2.0 - 1.0, 0.0, 1.0);
}

@fragment
fn shade(@builtin(position) position: vec4f) -> @location(0) vec4f {
    return vec4f(position.xy / 64.0, 0.5, 1.0);
}
"""


def main() -> None:
    set_instance_extras(backends=["Vulkan"], flags=["Debug"])
    adapter = wgpu.gpu.request_adapter_sync()
    device = adapter.request_device_sync(required_features=["timestamp-query"])
    module = device.create_shader_module(code=SHADERS)

    cells = device.create_buffer(size=4 * CELLS, usage="STORAGE|COPY_SRC")
    times = device.create_buffer(size=16, usage="QUERY_RESOLVE|COPY_SRC")
    queries = device.create_query_set(type="timestamp", count=2)
    image = device.create_texture(
        size=(SIDE, SIDE, 1), format="rgba8unorm", usage="RENDER_ATTACHMENT|COPY_SRC"
    )
    advance = device.create_compute_pipeline(
        label="advance",
        layout="auto",
        compute={"module": module, "entry_point": "advance"},
    )
    triangle = device.create_render_pipeline(
        label="triangle",
        layout="auto",
        vertex={"module": module, "entry_point": "corner"},
        fragment={
            "module": module,
            "entry_point": "shade",
            "targets": [{"format": "rgba8unorm"}],
        },
    )
    bindings = device.create_bind_group(
        layout=advance.get_bind_group_layout(0),
        entries=[{"binding": 0, "resource": {"buffer": cells}}],
    )
    stamps = {
        "query_set": queries,
        "beginning_of_pass_write_index": 0,
        "end_of_pass_write_index": 1,
    }
    attachment = {"view": image.create_view(), "load_op": "clear", "store_op": "store"}

    for _ in range(FRAMES):
        encoder = device.create_command_encoder()
        encoder.push_debug_group("frame")
        compute = encoder.begin_compute_pass(label="simulate", timestamp_writes=stamps)
        compute.set_pipeline(advance)
        compute.set_bind_group(0, bindings)
        compute.dispatch_workgroups(CELLS // 64)
        compute.end()
        render = encoder.begin_render_pass(label="draw", color_attachments=[attachment])
        render.set_pipeline(triangle)
        render.draw(3)
        render.end()
        encoder.pop_debug_group()
        encoder.resolve_query_set(queries, 0, 2, times, 0)
        device.queue.submit([encoder.finish()])

    start, end = device.queue.read_buffer(times).cast("Q")
    assert end > start, "the program's own timestamps still work"
    pixels = device.queue.read_texture(
        {"texture": image}, {"bytes_per_row": 4 * SIDE}, (SIDE, SIDE, 1)
    )
    made = bytes(device.queue.read_buffer(cells)) + bytes(pixels)
    print("HASH", hashlib.sha256(made).hexdigest())


if __name__ == "__main__":
    main()
