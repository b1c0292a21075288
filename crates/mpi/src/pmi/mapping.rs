//! `PMI_process_mapping`: the node of each rank, as blocks of (first node, nodes, ranks on each).

use itertools::Itertools;

use super::VALUE_BYTES;

/// `None` if it does not fit in a value. Clients then compare host names.
pub fn describe(nodes: &[u32]) -> Option<String> {
    // A client repeats the blocks until it has placed every rank.
    [nodes.len(), period(nodes)].into_iter().map(|ranks| vector(&nodes[..ranks])).find(|text| text.len() < VALUE_BYTES)
}

fn vector(nodes: &[u32]) -> String {
    let runs = nodes.iter().dedup_with_count().map(|(ranks, &node)| (node, 1, ranks));
    let blocks = runs.coalesce(|block @ (first, count, ranks), next| match next == (first + count, 1, ranks) {
        true => Ok((first, count + 1, ranks)),
        false => Err((block, next)),
    });
    format!("(vector,{})", blocks.map(|(first, count, ranks)| format!("({first},{count},{ranks})")).join(","))
}

/// The length of the shortest start that gives the whole when repeated, by Knuth, Morris and Pratt's table.
fn period(nodes: &[u32]) -> usize {
    let mut borders = vec![0; nodes.len()];
    for end in 1..nodes.len() {
        let mut border = borders[end - 1];
        while border > 0 && nodes[end] != nodes[border] {
            border = borders[border - 1];
        }
        borders[end] = border + usize::from(nodes[end] == nodes[border]);
    }
    nodes.len() - borders.last().unwrap_or(&0)
}
