//! The names that captures give the stages of a pipeline.

use spirv::ExecutionModel::{self, *};

const STAGES: [(&str, ExecutionModel); 14] = [
    ("vertex", Vertex),
    ("tessellation_control", TessellationControl),
    ("tessellation_evaluation", TessellationEvaluation),
    ("geometry", Geometry),
    ("fragment", Fragment),
    ("compute", GLCompute),
    ("task", TaskEXT),
    ("mesh", MeshEXT),
    ("raygen", RayGenerationKHR),
    ("any_hit", AnyHitKHR),
    ("closest_hit", ClosestHitKHR),
    ("miss", MissKHR),
    ("intersection", IntersectionKHR),
    ("callable", CallableKHR),
];

pub fn model_of_stage(name: &str) -> Option<ExecutionModel> {
    STAGES.iter().find(|it| it.0 == name).map(|it| it.1)
}

pub fn stage_of_model(model: ExecutionModel) -> Option<&'static str> {
    STAGES.iter().find(|it| it.1 == model).map(|it| it.0)
}
