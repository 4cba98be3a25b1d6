use super::*;

const FIRST: Object = Object::Pipeline(1);

const COMPUTE: ash::vk::ShaderStageFlags = ash::vk::ShaderStageFlags::COMPUTE;

fn kernel(code: u64) -> Arc<Made> {
    let module = crate::pipelines::Module::new(&code.to_le_bytes());
    // SAFETY: there are no specialization constants.
    let stage = unsafe { Stage::new(COMPUTE, module.into(), b"main", std::ptr::null()) };
    Made::new(Parts::of_stages(vec![stage]), Compiled::default())
}

fn name_of(catalogue: &mut Catalogue, number: u32) -> Option<String> {
    catalogue.describe(number, None).unwrap().name
}

#[test]
fn an_object_that_is_renamed_for_ever_keeps_its_first_names_and_its_last() {
    let mut catalogue = Catalogue::default();
    let first = catalogue.add(FIRST, kernel(0));
    let last = Vec::from_iter(
        (0..5000).filter_map(|count| catalogue.rename(FIRST, format!("name {count}"))),
    )[4999];
    assert_eq!(
        [first, last].map(|number| name_of(&mut catalogue, number).unwrap()),
        ["name 0", "name 4999"]
    );
    assert_eq!(catalogue.entries.len(), MOST_NUMBERS_OF_OBJECT);
}

#[test]
fn objects_that_share_each_name_are_bounded_too() {
    let mut catalogue = Catalogue::default();
    let objects = [FIRST, Object::Pipeline(2)];
    for object in objects {
        catalogue.add(object, kernel(0));
    }
    let mut numbers = [0; 2];
    for count in 0..5000 {
        numbers = objects.map(|object| catalogue.rename(object, format!("frame {count}")).unwrap());
    }
    assert_eq!(
        numbers.map(|number| name_of(&mut catalogue, number).unwrap()),
        ["frame 4999"; 2]
    );
    assert_eq!(catalogue.entries.len(), MOST_NUMBERS_OF_OBJECT + 1);
}

#[test]
fn a_destroyed_pipeline_stays_until_the_collector_is_past_it() {
    let mut catalogue = Catalogue::default();
    let numbers = Vec::from_iter((1..=3000).map(|time| {
        let number = catalogue.add(FIRST, kernel(time));
        catalogue.remove(FIRST, time);
        number
    }));
    catalogue.forget_destroyed(11);
    assert_eq!(
        (catalogue.has(numbers[9]), catalogue.has(numbers[10])),
        (false, true)
    );
    catalogue.forget_destroyed(u64::MAX);
    assert_eq!(
        (catalogue.entries.len(), catalogue.identities.len()),
        (KEPT_UNUSED, KEPT_UNUSED)
    );
}

#[test]
fn the_shaders_of_a_set_go_like_any_others() {
    let mut catalogue = Catalogue::default();
    for time in 1..=3000 {
        let number = catalogue.add(Object::Shader(1), kernel(time));
        assert_eq!(
            catalogue.number_of_shader_set(&ShaderSet::default().with(COMPUTE, number)),
            number
        );
        catalogue.remove(Object::Shader(1), time);
    }
    catalogue.forget_destroyed(u64::MAX);
    assert_eq!(
        (catalogue.entries.len(), catalogue.shader_sets.len()),
        (KEPT_UNUSED, KEPT_UNUSED)
    );
}

#[test]
fn endless_names_in_a_capture_lose_their_digits_and_then_become_one() {
    let mut catalogue = Catalogue::default();
    let mut use_once = |name: String| {
        catalogue.add(FIRST, kernel(0));
        let number = catalogue.rename(FIRST, name).unwrap();
        catalogue.remove(FIRST, 1);
        name_of(&mut catalogue, number).unwrap()
    };
    let names = Vec::from_iter((0..5000).map(|count| use_once(format!("pass {count}"))));
    assert_eq!(names[4095..4097], ["pass 4095", "pass #"]);
    let wordy = |count: u32| {
        count
            .to_string()
            .bytes()
            .map(|digit| char::from(digit + 49))
            .collect()
    };
    assert_eq!(
        Vec::from_iter((0..5000).map(|count| use_once(wordy(count))))[4999],
        OTHER_NAMES
    );
}
