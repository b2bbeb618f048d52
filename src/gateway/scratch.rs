//! Header values cut from one buffer, which costs far less than an allocation for each.

use std::cell::{RefCell, RefMut};

use bytes::{Bytes, BytesMut};

/// Small, because one value that is kept keeps its whole block.
const BLOCK: usize = 2048;

#[derive(Default)]
pub(super) struct Scratch(RefCell<BytesMut>);

pub(super) struct Pen<'a>(RefMut<'a, BytesMut>);

impl Scratch {
    pub fn pen(&self) -> Pen<'_> {
        let mut buffer = self.0.borrow_mut();
        if buffer.capacity() < BLOCK / 8 && !buffer.try_reclaim(BLOCK / 2) {
            *buffer = BytesMut::with_capacity(BLOCK);
        }
        Pen(buffer)
    }
}

impl Pen<'_> {
    pub fn text(&mut self, text: impl AsRef<[u8]>) -> &mut Self {
        self.0.extend_from_slice(text.as_ref());
        self
    }

    pub fn number(&mut self, number: impl itoa::Integer) -> &mut Self {
        self.text(itoa::Buffer::new().format(number))
    }

    pub fn hex<const N: usize>(&mut self, bytes: [u8; N]) -> &mut Self {
        let pairs =
            bytes.map(|byte| [byte >> 4, byte & 15].map(|digit| digit + if digit < 10 { b'0' } else { b'a' - 10 }));
        self.text(pairs.as_flattened())
    }

    /// All that was written since the last cut.
    pub fn cut(&mut self) -> Bytes {
        self.0.split().freeze()
    }
}
