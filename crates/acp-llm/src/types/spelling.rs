/// Ends a message about an unknown name: the likely spelling, then all the choices.
pub(crate) fn choices<'a>(wanted: &str, known: impl IntoIterator<Item = &'a str>) -> String {
    let known: Vec<&str> = known.into_iter().collect();
    if known.is_empty() {
        return "there are none".into();
    }
    // Comparing takes time that grows with the product of the lengths.
    let wanted = wanted.chars().take(100).collect::<String>().to_lowercase();
    // Of names that are as few slips away, the one with the same length was likelier meant.
    let slips = |name: &str| strsim::osa_distance(&wanted, &name.to_lowercase());
    let nearest = known.iter().min_by_key(|name| (slips(name), name.len().abs_diff(wanted.len())));
    match nearest.filter(|name| slips(name) <= (name.len() / 3).max(1)) {
        Some(name) => format!("did you mean {name:?}? The choices are: {}", known.join(", ")),
        None => format!("the choices are: {}", known.join(", ")),
    }
}
