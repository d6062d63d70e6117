pub const NAMES: &[&str] = &[];
pub fn file(_: &str) -> super::generated::Node {
    super::generated::Node::Link("missing".into())
}
