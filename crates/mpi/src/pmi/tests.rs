//! Conversations in both versions, and properties of the reader and the mapping.

use itertools::Itertools;
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;

use super::command::COMMAND_BYTES;
use super::*;

/// One node's exchange, with a reader for each client.
struct Node<'a> {
    exchange: Exchange<'a>,
    readers: HashMap<Client, Reader>,
}

impl Node<'_> {
    fn new(world: &World) -> Node<'_> {
        Node { exchange: Exchange::new(world), readers: HashMap::new() }
    }

    fn hear(&mut self, client: Client, bytes: &[u8]) -> Result<Vec<Effect>, String> {
        let (reader, mut effects) = (self.readers.entry(client).or_default(), Vec::new());
        reader.push(bytes);
        while let Some(command) = reader.take()? {
            effects.extend(self.exchange.handle(client, &command)?);
        }
        Ok(effects)
    }

    fn one(&mut self, client: Client, line: &str) -> String {
        replies(self.hear(client, format!("{line}\n").as_bytes()).unwrap())
    }

    fn two(&mut self, client: Client, body: &str) -> Vec<Effect> {
        self.hear(client, format!("{:6}{body}", body.len()).as_bytes()).unwrap()
    }

    fn join_two(&mut self, rank: Client) {
        self.one(rank, "cmd=init pmi_version=2 pmi_subversion=0");
        assert_eq!(self.two(rank, &format!("cmd=fullinit;pmirank={rank};"))[0], Effect::Joined(rank as u32));
    }
}

fn replies(effects: Vec<Effect>) -> String {
    let text = |effect| if let Effect::Reply(_, reply) = effect { reply.to_text() } else { String::new() };
    effects.into_iter().map(text).collect()
}

#[test]
fn a_fence_waits_for_every_local_rank_and_brings_other_nodes_values() {
    let world = World::of(&[0, 1, 0], 0);
    let mut node = Node::new(&world);
    assert_eq!(node.one(7, "cmd=initack pmiid=2"), "cmd=initack\ncmd=set size=3\ncmd=set rank=2\ncmd=set debug=0\n");
    assert_eq!(node.one(8, introduction(0).trim_end()), "");
    assert_eq!(node.one(7, "cmd=put kvsname=world key=a value=x y=z"), "cmd=put_result rc=0\n");
    assert_eq!(node.one(7, "cmd=get kvsname=world key=b"), "cmd=get_result rc=-1 msg=key_not_found\n");
    assert_eq!(node.hear(7, b"cmd=barrier_in\n"), Ok(vec![]));
    assert_eq!(node.hear(8, b"cmd=barrier_in\n"), Ok(vec![Effect::Fence(vec![("a".into(), "x y=z".into())])]));
    assert_eq!(replies(node.exchange.fenced(vec![("b".into(), "1".into())])), "cmd=barrier_out rc=0\n".repeat(2));
    assert_eq!(node.one(7, "cmd=get kvsname=world key=b"), "cmd=get_result rc=0 value=1\n");
}

#[test]
fn a_node_attribute_is_waited_for() {
    let world = World::of(&[0, 0], 0);
    let mut node = Node::new(&world);
    (0..2).for_each(|rank| node.join_two(rank));
    assert!(replies(node.two(0, "cmd=info-getnodeattr;key=a;wait=FALSE;")).ends_with("found=FALSE;"));
    assert_eq!(node.two(0, "cmd=info-getnodeattr;thrid=5;key=a;wait=TRUE;"), []);
    assert_eq!(
        replies(node.two(1, "cmd=info-putnodeattr;key=a;value=x;;y;")),
        "65    cmd=info-getnodeattr-response;thrid=5;rc=0;found=TRUE;value=x;;y;\
         35    cmd=info-putnodeattr-response;rc=0;"
    );
    node.readers.clear();
    node.join_two(0);
    assert!(replies(node.two(0, "cmd=info-getnodeattr;key=a;")).ends_with("found=FALSE;"), "in the next program");
}

#[test]
fn an_abort_keeps_its_code() {
    let world = World::of(&[0, 0], 0);
    let mut node = Node::new(&world);
    node.join_two(1);
    for (fields, status) in [
        ("exitcode=7;", 7),
        ("exitcode=256;", 1),
        ("exitcode=-1;", 255),
        ("msg=application called MPI_Abort(MPI_COMM_WORLD, 9) - process 1;", 9),
        ("msg=out of memory;", 1),
    ] {
        let effects = node.two(1, &format!("cmd=abort;isworld=TRUE;{fields}"));
        assert!(matches!(&effects[..], [Effect::Aborted(abort)] if abort.status() == status), "{fields}: {effects:?}");
    }
}

#[test]
fn a_spawn_of_several_programs_is_refused_once() {
    let world = World::of(&[0], 0);
    let mut node = Node::new(&world);
    let spawn = |so_far| format!("mcmd=spawn\nnprocs=1\nexecname=a\ntotspawns=2\nspawnssofar={so_far}\nendcmd");
    assert_eq!(node.one(0, &spawn(1)), "");
    assert!(node.one(0, &spawn(2)).starts_with("cmd=spawn_result rc=-1"));
}

#[test]
fn what_is_out_of_bounds_is_named() {
    let world = World::of(&[0, 1], 0);
    let put = |bytes| format!("cmd=put key=k value={}\n", "v".repeat(bytes));
    for (input, cause) in [
        ("cmd=initack pmiid=1\n".to_owned(), "not a rank on this node"),
        ("cmd=barrier_in\n".to_owned(), "which rank"),
        ("cmd=initack pmiid=0\ncmd=barrier_in\ncmd=barrier_in\n".to_owned(), "in the fence already"),
        (put(VALUE_BYTES + 1), "a value 1024"),
        ("c".repeat(2 * COMMAND_BYTES), "over the limit"),
        ("cmd=init pmi_version=2\n999999".to_owned(), "over the limit"),
    ] {
        assert!(Node::new(&world).hear(0, input.as_bytes()).unwrap_err().contains(cause), "{cause}");
    }
    let (mut exchange, put) = (Exchange::new(&world), Command::new(One, "put").with("key", "k"));
    let put = put.with("value", "v".repeat(VALUE_BYTES));
    assert!((0..PUT_BYTES / VALUE_BYTES).any(|_| exchange.handle(0, &put).is_err()));
}

#[test]
fn regular_layouts_of_any_size_have_a_short_mapping() {
    let of = |node: fn(u32) -> u32| mapping::describe(&(0..1_000_000).map(node).collect_vec());
    assert_eq!(of(|rank| rank / 100).unwrap(), "(vector,(0,10000,100))");
    assert_eq!(of(|rank| rank % 9_999).unwrap(), "(vector,(0,9999,1))");
    assert_eq!(of(|rank| rank / 4 % 100).unwrap(), "(vector,(0,100,4))");
}

/// Reads a mapping as a client does.
fn expand(mapping: &str, size: usize) -> Vec<u32> {
    let numbers = mapping.split(['(', ',', ')']).filter_map(|word| word.parse::<u32>().ok());
    let blocks = numbers.tuples().flat_map(|(first, count, ranks)| (0..count * ranks).map(move |i| first + i / ranks));
    blocks.collect_vec().into_iter().cycle().take(size).collect()
}

#[rustfmt::skip]
const SCRAPS: &[&str] = &[
    "cmd=init pmi_version=2\n", "cmd=initack pmiid=0\n", "cmd=", "mcmd=", "barrier_in", "put", "get", "abort", " key=k",
    " value=", "\n", "endcmd\n", "     9", "14    cmd=kvs-fence;", "10    cmd=abort;", ";", ";;", "=", "é", "0",
];

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn a_mapping_gives_its_layout_back(start in vec(0..4u32, 1..40), size in 1..2000usize) {
        let nodes = start.into_iter().cycle().take(size).collect_vec();
        prop_assert_eq!(expand(&mapping::describe(&nodes).unwrap(), size), nodes);
    }

    #[test]
    fn commands_survive_being_cut_anywhere(values in vec("[a;= é\n]{0,12}", 1..5), cut in 1..20usize) {
        let init = Command::new(One, "init").with("pmi_version", 2);
        let puts = values.iter().map(|value| Command::new(Two, "kvs-put").with("value", value).with("key", "k"));
        let sent = [init].into_iter().chain(puts).collect_vec();
        let (mut reader, mut read) = (Reader::default(), Vec::new());
        for piece in sent.iter().map(Command::to_text).join("").as_bytes().chunks(cut) {
            reader.push(piece);
            read.extend(std::iter::from_fn(|| reader.take().unwrap()));
        }
        prop_assert_eq!(read, sent);
    }

    #[test]
    fn one_client_of_two_never_completes_a_fence(scraps in vec(select(SCRAPS), 0..30)) {
        let world = World::of(&[0, 0], 0);
        let effects = Node::new(&world).hear(0, scraps.concat().as_bytes()).unwrap_or_default();
        prop_assert!(!effects.iter().any(|effect| matches!(effect, Effect::Fence(_))));
    }
}
