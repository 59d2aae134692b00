//! Sorts nodes so that each comes after those that it reads. ONNX asks for that order, but some
//! tools do not keep it, and ONNX Runtime does not mind.

use rustc_hash::{FxHashMap, FxHashSet};

use crate::onnx::proto::Graph;

/// Sorts a graph and those inside it, and says whether any node moved. Nodes on a cycle come out in
/// some order, for the sweep to refuse.
pub(super) fn sort_nodes(graph: &mut Graph) -> bool {
    let mut has_moved = false;
    sort(graph, &mut has_moved);
    has_moved
}

/// Gives the outer names that the graph uses.
fn sort(graph: &mut Graph, has_moved: &mut bool) -> Vec<String> {
    let captured: Vec<Vec<String>> = graph
        .node
        .iter_mut()
        .map(|node| node.graphs_mut().flat_map(|inner| sort(inner, has_moved)).collect())
        .collect();
    let reads = |index: usize| {
        graph.node[index].input.iter().chain(&captured[index]).filter(|name| !name.is_empty())
    };
    let producers: FxHashMap<&String, usize> = (graph.node.iter().enumerate())
        .flat_map(|(index, node)| node.output.iter().map(move |name| (name, index)))
        .collect();

    // A depth-first search, in which a node is placed once all that it reads are.
    let (mut order, mut is_seen) = (Vec::new(), vec![false; graph.node.len()]);
    let mut stack = Vec::new();
    for root in 0..graph.node.len() {
        stack.extend((!std::mem::replace(&mut is_seen[root], true)).then(|| (root, reads(root))));
        while let Some((index, names)) = stack.last_mut() {
            match names.filter_map(|name| producers.get(name)).find(|&&other| !is_seen[other]) {
                Some(&producer) => {
                    is_seen[producer] = true;
                    stack.push((producer, reads(producer)));
                }
                None => {
                    order.push(*index);
                    stack.pop();
                }
            }
        }
    }

    let mut known: FxHashSet<&String> = graph.defined_names().collect();
    let used =
        (0..graph.node.len()).flat_map(reads).chain(graph.output.iter().map(|out| &out.name));
    let outer = used.filter(|&name| known.insert(name)).cloned().collect();
    if !order.is_sorted() {
        *has_moved = true;
        graph.node =
            order.into_iter().map(|index| std::mem::take(&mut graph.node[index])).collect();
    }
    outer
}
