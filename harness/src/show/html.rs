pub fn of_report(_: &crate::check::report::Report) -> String {
    String::new()
}
