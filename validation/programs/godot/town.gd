# A town at dusk, with the effects of a usual game: two kinds of shadow, ambient occlusion, fog, glow and sparks.
#
# With a number after `--` it draws that many frames. Without, it takes turns: it prints `FRAME_NS` with the mean
# frame of each and how long the main thread ran in that, and waits for a line of input before the next. At the end it
# prints `VIDEO_BYTES` with the engine's own figures for all its video memory, its textures and its buffers.
extends Node3D

const HOUSES_IN_A_STREET: int = 8
const STREETS: int = 5
# The first frames of a turn find the caches cold, and are not timed.
const COLD_FRAMES: int = 20
const TIMED_FRAMES: int = 100

var began_us: int
var began_running_ns: int


func _ready() -> void:
	var ground := PlaneMesh.new()
	ground.size = Vector2(40, 40)
	add_thing(ground, Color.DIM_GRAY, Vector3.ZERO)
	for street: int in STREETS:
		for number: int in HOUSES_IN_A_STREET:
			# Each has a mesh of its own, so that the engine cannot join their draws.
			var house := BoxMesh.new()
			house.size = Vector3(0.6, 0.5 + 0.1 * number + 0.02 * street, 0.6)
			var colour := Color.from_hsv(float(number) / HOUSES_IN_A_STREET, 0.4, 0.8)
			add_thing(house, colour, Vector3(number - 3.5, house.size.y / 2, 1.0 - street))
	add_air()
	add_lights()
	add_sparks()

	var camera := Camera3D.new()
	add_child(camera)
	camera.look_at_from_position(Vector3(2, 4, 8), Vector3(0, 0.5, 0))


func _process(_delta: float) -> void:
	var arguments: PackedStringArray = OS.get_cmdline_user_args()
	var frame: int = Engine.get_frames_drawn()
	if arguments.is_empty():
		take_turns(frame)
	elif frame == arguments[0].to_int():
		finish()


func take_turns(frame: int) -> void:
	var in_turn: int = frame % (COLD_FRAMES + TIMED_FRAMES)
	if in_turn == COLD_FRAMES:
		began_running_ns = running_ns()
		began_us = Time.get_ticks_usec()
	elif in_turn == 0 and frame > 0:
		var passed_ns: float = 1000.0 * (Time.get_ticks_usec() - began_us)
		var ran_ns: float = running_ns() - began_running_ns
		print("FRAME_NS %d %d" % [passed_ns / TIMED_FRAMES, ran_ns / TIMED_FRAMES])
		if OS.read_string_from_stdin().is_empty():
			finish()


func running_ns() -> int:
	return FileAccess.open("/proc/thread-self/schedstat", FileAccess.READ).get_line().get_slice(" ", 0).to_int()


func finish() -> void:
	var bytes: Array[int] = [
		RenderingServer.get_rendering_info(RenderingServer.RENDERING_INFO_VIDEO_MEM_USED),
		RenderingServer.get_rendering_info(RenderingServer.RENDERING_INFO_TEXTURE_MEM_USED),
		RenderingServer.get_rendering_info(RenderingServer.RENDERING_INFO_BUFFER_MEM_USED),
	]
	print("VIDEO_BYTES %d %d %d" % bytes)
	get_tree().quit()


func add_thing(mesh: Mesh, colour: Color, place: Vector3) -> void:
	var material := StandardMaterial3D.new()
	material.albedo_color = colour
	var thing := MeshInstance3D.new()
	thing.mesh = mesh
	thing.material_override = material
	thing.position = place
	add_child(thing)


func add_air() -> void:
	var world := WorldEnvironment.new()
	world.environment = Environment.new()
	world.environment.background_mode = Environment.BG_SKY
	world.environment.sky = Sky.new()
	world.environment.sky.sky_material = ProceduralSkyMaterial.new()
	world.environment.ssao_enabled = true
	world.environment.glow_enabled = true
	world.environment.volumetric_fog_enabled = true
	add_child(world)


func add_lights() -> void:
	var sun := DirectionalLight3D.new()
	sun.rotation_degrees = Vector3(-25, 40, 0)
	sun.shadow_enabled = true
	add_child(sun)
	var lantern := OmniLight3D.new()
	lantern.position = Vector3(0, 2.5, 1)
	lantern.omni_range = 9
	lantern.shadow_enabled = true
	add_child(lantern)


func add_sparks() -> void:
	var sparks := GPUParticles3D.new()
	sparks.amount = 150
	sparks.process_material = ParticleProcessMaterial.new()
	sparks.draw_pass_1 = QuadMesh.new()
	sparks.position = Vector3(1, 3, 2)
	add_child(sparks)
