pub fn root() -> super::generated::Node {
    super::generated::Node::Link("missing".into())
}
