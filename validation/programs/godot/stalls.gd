# A row of crates, with stalls planted among its frames. It prints `STALL KIND FRAME` for each.
extends Node3D

const KINDS: Array[String] = ["sleep", "cpu", "compile"]
const STALLS_OF_EACH_KIND: int = 10
# The layer learns from the frames before this one how long a frame takes.
const FIRST_STALL: int = 1000
const FRAMES_APART: int = 40
const STALL_MS: int = 200
const CRATES: int = 20

var stalls: int = 0


func _ready() -> void:
	var camera := Camera3D.new()
	camera.position.z = CRATES
	add_child(camera)
	add_child(DirectionalLight3D.new())
	for number: int in CRATES:
		add_crate(StandardMaterial3D.new(), Vector3(number - CRATES / 2.0, 0, 0))


func _process(_delta: float) -> void:
	var frame: int = Engine.get_frames_drawn()
	if frame < FIRST_STALL or frame % FRAMES_APART != 0:
		return
	if stalls == STALLS_OF_EACH_KIND * KINDS.size():
		get_tree().quit()
		return
	var kind: String = KINDS[stalls % KINDS.size()]
	stalls += 1
	print("STALL %s %d" % [kind, frame])
	match kind:
		"sleep":
			OS.delay_msec(STALL_MS)
		"cpu":
			spin()
		"compile":
			add_crate(material_that_no_cache_has(), Vector3(0, stalls / 10.0, 2))


func add_crate(material: Material, place: Vector3) -> void:
	var crate := MeshInstance3D.new()
	crate.mesh = BoxMesh.new()
	crate.material_override = material
	crate.position = place
	add_child(crate)


func spin() -> void:
	var end_ms: int = Time.get_ticks_msec() + STALL_MS
	while Time.get_ticks_msec() < end_ms:
		pass


# The engine's worker threads compile it, while the frame waits.
func material_that_no_cache_has() -> ShaderMaterial:
	var shader := Shader.new()
	shader.code = "shader_type spatial; void fragment() { ALBEDO = vec3(fract(UV * %f), 0.5); }" % randf()
	var material := ShaderMaterial.new()
	material.shader = shader
	return material
