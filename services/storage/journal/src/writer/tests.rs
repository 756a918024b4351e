use sledger_events::{Content, RejectedRow};
use tempfile::TempDir;

use super::*;
use crate::file_number_and_offset;

fn entries(lines: std::ops::Range<u64>) -> Vec<JournalEntry> {
    let entry = |line| JournalEntry {
        received_at: 1,
        import_number: None,
        content: Content::Rejected(RejectedRow { line, text: "row".into(), reason: "why".into() }),
    };
    lines.map(entry).collect()
}

fn read_all(dir: &Path) -> Result<Vec<JournalEntry>> {
    let (writer, mut from, mut all) = (Writer::open(dir)?, 0, Vec::new());
    while from < writer.reader().end() {
        all.extend(
            writer.reader().read_on(&mut from)?.into_iter().flatten().map(|(_, entry)| entry),
        );
    }
    Ok(all)
}

/// Two committed blocks of three entries, and the offset at which each starts.
fn two_blocks() -> (TempDir, [u64; 2]) {
    let dir = TempDir::new().unwrap();
    let mut writer = Writer::open(dir.path()).unwrap();
    let blocks = [0..3, 3..6].map(|lines| writer.append(&entries(lines)).unwrap()[0].block);
    writer.commit().unwrap();
    (dir, blocks.map(|block| file_number_and_offset(block).1))
}

#[test]
fn entries_come_back_in_order_and_by_place_across_files() {
    let dir = TempDir::new().unwrap();
    let mut writer = Writer::open(dir.path()).unwrap();
    let mut extents = writer.append(&entries(0..3000)).unwrap();
    writer.file_bytes = 0;
    extents.extend(writer.append(&entries(3000..3010)).unwrap());
    writer.commit().unwrap();

    let picked = writer.reader().read_extents(&[extents[2000], extents[3005]]).unwrap();

    assert!(file_path(dir.path(), 2).exists());
    assert_eq!(picked[0].decode().unwrap(), [(extents[2000], entries(2000..2001).remove(0))]);
    assert_eq!(picked[1].decode().unwrap(), [(extents[3005], entries(3005..3006).remove(0))]);
    assert_eq!(read_all(dir.path()).unwrap(), entries(0..3010));
}

#[test]
fn a_write_torn_at_any_byte_loses_nothing_committed() {
    let (dir, _) = two_blocks();
    let path = file_path(dir.path(), 1);
    let committed = fs::read(&path).unwrap().len();
    let manifest = Manifest::load(dir.path()).unwrap().unwrap();
    Writer::open(dir.path()).unwrap().append(&entries(6..9)).unwrap();
    let whole = fs::read(&path).unwrap();

    for length in committed..=whole.len() {
        fs::write(&path, &whole[..length]).unwrap();
        manifest.save(dir.path()).unwrap();

        let kept = if length == whole.len() { 9 } else { 6 };
        assert_eq!(read_all(dir.path()).unwrap(), entries(0..kept), "torn at {length}");
        assert_eq!(fs::read(&path).unwrap().len(), if kept == 9 { length } else { committed });
    }
}

#[test]
fn no_flipped_bit_changes_an_entry_unnoticed() {
    let (dir, [first, second]) = two_blocks();
    let path = file_path(dir.path(), 1);
    let whole = fs::read(&path).unwrap();
    let mut noticed = 0;

    for bit in first * 8..second * 8 {
        let mut bytes = whole.clone();
        bytes[bit as usize / 8] ^= 1 << (bit % 8);
        fs::write(&path, bytes).unwrap();

        match read_all(dir.path()) {
            Ok(read) => assert_eq!(read, entries(0..6), "bit {bit}"),
            Err(JournalError::Damaged { path: named, offset, .. }) => {
                assert_eq!((&named, offset), (&path, first));
                noticed += 1;
            }
            Err(other) => panic!("bit {bit}: {other}"),
        }
    }
    // A few bits of a compressed frame are padding.
    assert!(noticed > (second - first) * 7);
}

#[test]
fn a_flipped_bit_in_the_header_is_damage() {
    let (dir, [first, _]) = two_blocks();
    let path = file_path(dir.path(), 1);
    let whole = fs::read(&path).unwrap();

    for byte in (0..first as usize).step_by(13) {
        let mut bytes = whole.clone();
        bytes[byte] ^= 1 << (byte % 8);
        fs::write(&path, bytes).unwrap();

        assert!(matches!(read_all(dir.path()), Err(JournalError::Damaged { .. })), "byte {byte}");
    }
}

#[test]
fn no_flipped_bit_in_the_manifest_cuts_anything_off() {
    let (dir, _) = two_blocks();
    let (path, journal) = (dir.path().join("manifest.json"), file_path(dir.path(), 1));
    let (whole, blocks) = (fs::read(&path).unwrap(), fs::read(&journal).unwrap());

    for bit in 0..whole.len() * 8 {
        let mut bytes = whole.clone();
        bytes[bit / 8] ^= 1 << (bit % 8);
        fs::write(&path, bytes).unwrap();

        read_all(dir.path())
            .into_iter()
            .for_each(|read| assert_eq!(read, entries(0..6), "bit {bit}"));
        assert_eq!(fs::read(&journal).unwrap(), blocks, "bit {bit}");
    }
}

#[test]
fn a_file_cut_at_the_end_of_a_block_is_damaged() {
    let (dir, [_, second]) = two_blocks();
    open_to_write(&file_path(dir.path(), 1)).unwrap().set_len(second).unwrap();

    let error = read_all(dir.path()).unwrap_err();

    assert!(matches!(error, JournalError::Damaged { offset, .. } if offset == second), "{error}");
}

#[test]
fn a_lost_manifest_is_made_again_but_only_from_whole_files() {
    let (dir, [_, second]) = two_blocks();
    let manifest = dir.path().join("manifest.json");
    fs::remove_file(&manifest).unwrap();
    assert_eq!(read_all(dir.path()).unwrap(), entries(0..6));

    fs::remove_file(&manifest).unwrap();
    open_to_write(&file_path(dir.path(), 1)).unwrap().set_len(second + 5).unwrap();
    assert!(matches!(read_all(dir.path()), Err(JournalError::Damaged { .. })));
}

#[test]
fn a_newer_format_is_refused() {
    let (dir, _) = two_blocks();
    fs::write(dir.path().join("manifest.json"), r#"{"format":2}"#).unwrap();

    assert!(matches!(read_all(dir.path()), Err(JournalError::NewerFormat { found: 2, .. })));
}

#[test]
fn what_is_to_count_whole_is_lost_whole_by_a_kill_before_its_commit() {
    for is_committed in [false, true] {
        let (dir, _) = two_blocks();
        let mut writer = Writer::open(dir.path()).unwrap();
        writer.file_bytes = 0;
        writer.begin_all_or_nothing().unwrap();
        [6..9, 9..12].into_iter().for_each(|lines| drop(writer.append(&entries(lines)).unwrap()));
        if is_committed {
            writer.commit().unwrap();
        }

        assert_eq!(read_all(dir.path()).unwrap(), entries(0..if is_committed { 12 } else { 6 }));
        assert!(!Manifest::load(dir.path()).unwrap().unwrap().is_tail_void);
    }
}

#[test]
fn large_entries_are_spread_over_blocks() {
    let dir = TempDir::new().unwrap();
    let mut large = entries(0..5);
    for entry in &mut large {
        let Content::Rejected(row) = &mut entry.content else { unreachable!() };
        row.text = "x".repeat(3 << 20);
    }

    let extents = Writer::open(dir.path()).unwrap().append(&large).unwrap();

    assert_eq!(
        extents.chunk_by(|a, b| a.block == b.block).map(<[_]>::len).collect::<Vec<_>>(),
        [2, 2, 1]
    );
    assert!(read_all(dir.path()).unwrap() == large);
}
