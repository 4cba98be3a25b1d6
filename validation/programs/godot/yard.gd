# A yard of crates under a sun and a lamp, with a pebble that has far too many vertices.
#
# The argument after `--` is the pebble's number of rings. At the end it saves what it shows as
# `shown.png`, and prints `PEBBLE INDICES`.
extends Node3D

const FRAMES: int = 24
const USUAL_RINGS: int = 128
const CRATES_IN_A_ROW: int = 6

var pebble := SphereMesh.new()


func _ready() -> void:
	var arguments: PackedStringArray = OS.get_cmdline_user_args()
	pebble.rings = USUAL_RINGS if arguments.is_empty() else arguments[0].to_int()
	pebble.radial_segments = 2 * pebble.rings
	pebble.radius = 0.1
	pebble.height = 0.2
	add_thing(pebble, Color.GRAY, Vector3(1, 0.1, 3))

	var ground := PlaneMesh.new()
	ground.size = Vector2(40, 40)
	add_thing(ground, Color.DARK_KHAKI, Vector3.ZERO)
	for column: int in CRATES_IN_A_ROW:
		for row: int in CRATES_IN_A_ROW:
			var colour := Color.from_hsv(float(column) / CRATES_IN_A_ROW, 0.6, 0.9)
			add_thing(BoxMesh.new(), colour, Vector3(2 * column - 5, 0.5, 1 - 2 * row))
	add_lights()

	var camera := Camera3D.new()
	add_child(camera)
	camera.look_at_from_position(Vector3(3, 4, 7), Vector3(0, 0.5, 0))


func _process(_delta: float) -> void:
	if Engine.get_frames_drawn() < FRAMES:
		return
	get_viewport().get_texture().get_image().save_png("res://shown.png")
	print("PEBBLE %d" % pebble.get_mesh_arrays()[Mesh.ARRAY_INDEX].size())
	get_tree().quit()


func add_thing(mesh: Mesh, colour: Color, place: Vector3) -> void:
	var material := StandardMaterial3D.new()
	material.albedo_color = colour
	var thing := MeshInstance3D.new()
	thing.mesh = mesh
	thing.material_override = material
	thing.position = place
	add_child(thing)


func add_lights() -> void:
	var sun := DirectionalLight3D.new()
	sun.rotation_degrees = Vector3(-40, -50, 0)
	sun.shadow_enabled = true
	sun.directional_shadow_max_distance = 30
	add_child(sun)
	var lamp := SpotLight3D.new()
	lamp.position = Vector3(0, 5, 2)
	lamp.rotation_degrees.x = -90
	lamp.spot_range = 8
	lamp.shadow_enabled = true
	add_child(lamp)
