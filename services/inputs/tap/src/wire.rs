//! Reading a message by its layout. Numbers are big-endian, and all else has its length in front.

use sledger_events::Text;
use sledger_slurm::NO_VAL;
use sledger_slurm::release::Release;
use sledger_slurm::time::{LATEST, UnixSeconds};

use crate::layouts::Name;

pub type Result<T> = std::result::Result<T, String>;

const LONGEST_FREE_TEXT_BYTES: usize = 64 << 10;

pub struct Part {
    pub name: Name,
    pub kind: Kind,
    pub since: Release,
}

#[derive(Clone, Copy)]
pub enum Kind {
    U8,
    U16,
    U32,
    U64,
    Text,
    U32s,
    U64s,
    /// A byte says whether these follow.
    Optional(&'static [Part]),
    List(&'static [Part]),
}

pub struct Reader<'a>(pub &'a [u8]);

fn number(bytes: &[u8]) -> u64 {
    bytes.iter().fold(0, |number, &byte| number << 8 | u64::from(byte))
}

impl<'a> Reader<'a> {
    pub fn take(&mut self, length: usize) -> Result<&'a [u8]> {
        self.0.split_off(..length).ok_or_else(|| "it ends too soon".into())
    }

    pub fn u16(&mut self) -> Result<u16> {
        Ok(number(self.take(2)?) as u16)
    }

    /// Reads the count that precedes a list or string. Slurm sends NO_VAL for an absent list, which
    /// is read as 0.
    pub fn count(&mut self) -> Result<usize> {
        Ok(Some(number(self.take(4)?)).filter(|&count| count != u64::from(NO_VAL)).unwrap_or(0)
            as usize)
    }

    pub fn counted(&mut self, item_bytes: usize) -> Result<&'a [u8]> {
        let count = self.count()?;
        self.take(count.saturating_mul(item_bytes))
    }

    pub fn message(&mut self, layout: &[Part], release: Release) -> Result<Message<'a>> {
        let mut message = Message { fields: [&[]; _], release };
        self.fill(&mut message, layout).map(|()| message)
    }

    /// Reads a message that must fill the input. Leftover bytes mean that the layout is wrong, so
    /// no value can be trusted.
    pub fn only_message(mut self, layout: &[Part], release: Release) -> Result<Message<'a>> {
        let message = self.message(layout, release)?;
        match self.0.len() {
            0 => Ok(message),
            left => Err(format!("it has {left} bytes more than in Slurm {release}")),
        }
    }

    fn fill(&mut self, message: &mut Message<'a>, layout: &[Part]) -> Result<()> {
        let release = message.release;
        for part in layout.iter().filter(|part| part.since <= release) {
            message.fields[part.name as usize] = match part.kind {
                Kind::U8 => self.take(1)?,
                Kind::U16 => self.take(2)?,
                Kind::U32 => self.take(4)?,
                Kind::U64 => self.take(8)?,
                Kind::Text => {
                    self.counted(1).map(|text| text.strip_suffix(&[0]).unwrap_or(text))?
                }
                Kind::U32s => self.counted(4)?,
                Kind::U64s => self.counted(8)?,
                Kind::Optional(inner) => {
                    if self.take(1)? != [0] {
                        self.fill(message, inner)?;
                    }
                    continue;
                }
                Kind::List(inner) => {
                    (0..self.count()?).try_for_each(|_| self.fill(message, inner))?;
                    continue;
                }
            };
        }
        Ok(())
    }
}

pub struct Message<'a> {
    /// The bytes of each, by `Name`. Empty for one that the message lacks.
    fields: [&'a [u8]; Name::Skip as usize + 1],
    pub release: Release,
}

impl<'a> Message<'a> {
    fn bytes(&self, name: Name) -> Option<&'a [u8]> {
        Some(self.fields[name as usize]).filter(|bytes| !bytes.is_empty())
    }

    pub fn number(&self, name: Name) -> Option<u64> {
        self.bytes(name).map(number)
    }

    /// A 32-bit number. `None` also for Slurm's NO_VAL and INFINITE.
    pub fn u32_value(&self, name: Name) -> Option<u32> {
        self.number(name)?.try_into().ok().filter(|&number| number < NO_VAL)
    }

    /// `None` for 0 too.
    pub fn id(&self, name: Name) -> Option<u32> {
        self.u32_value(name).filter(|&id| id != 0)
    }

    pub fn time(&self, name: Name) -> Option<UnixSeconds> {
        Some(self.number(name)?.cast_signed()).filter(|at| (1..=LATEST).contains(at))
    }

    pub fn text(&self, name: Name) -> Option<Text> {
        self.bytes(name).map(|bytes| String::from_utf8_lossy(bytes).into())
    }

    /// Text that a user wrote. One that is overlong is left out, so that its event still fits in a
    /// message of Kafka's: Slurm takes a submit line of 1 MiB.
    pub fn free_text(&self, name: Name) -> Option<Text> {
        self.text(name).filter(|text| text.len() <= LONGEST_FREE_TEXT_BYTES)
    }

    /// As slurmdbd stores it, with backticks for double quotation marks.
    pub fn stored_text(&self, name: Name) -> Option<Text> {
        self.free_text(name)
            .map(|text| if text.contains('"') { text.replace('"', "`").into() } else { text })
    }

    pub fn numbers(&self, name: Name, item_bytes: usize) -> impl Iterator<Item = u64> + use<'a> {
        self.fields[name as usize].chunks_exact(item_bytes).map(number)
    }
}
