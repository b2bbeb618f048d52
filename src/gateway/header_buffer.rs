//! Writes header values one after another into a block of memory that belongs to the thread.
//!
//! A call makes about ten values. In a profile, an allocation for each took close to 2% of the call.

use std::cell::RefCell;

use bytes::{Bytes, BytesMut};

/// The block is small, because one value that is kept keeps its whole block.
const BLOCK: usize = 2048;

thread_local! {
    static BUFFER: RefCell<HeaderBuffer> = RefCell::default();
}

#[derive(Default)]
pub(super) struct HeaderBuffer(BytesMut);

/// The value that `write` writes.
pub(super) fn header_value(write: impl FnOnce(&mut HeaderBuffer)) -> Bytes {
    BUFFER.with_borrow_mut(|buffer| {
        if buffer.0.capacity() < BLOCK / 8 && !buffer.0.try_reclaim(BLOCK / 2) {
            buffer.0 = BytesMut::with_capacity(BLOCK);
        }
        write(buffer);
        buffer.0.split().freeze()
    })
}

impl HeaderBuffer {
    pub fn text(&mut self, text: impl AsRef<[u8]>) {
        self.0.extend_from_slice(text.as_ref());
    }

    pub fn number(&mut self, number: impl itoa::Integer) {
        self.text(itoa::Buffer::new().format(number));
    }

    pub fn hex(&mut self, bytes: &[u8]) {
        let start = self.0.len();
        self.0.resize(start + 2 * bytes.len(), 0);
        hex::encode_to_slice(bytes, &mut self.0[start..]).expect("each byte makes two digits");
    }

    pub fn address(&mut self, address: std::net::IpAddr) {
        let std::net::IpAddr::V4(address) = address else { return self.text(address.to_string()) };
        for (separator, octet) in ["", ".", ".", "."].into_iter().zip(address.octets()) {
            self.text(separator);
            self.number(octet);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::{BLOCK, header_value};

    #[test]
    fn values_stay_as_they_were_written_while_blocks_fill_up() {
        let write = |number: usize| {
            header_value(|value| {
                value.number(number);
                value.hex(&[0, 255]);
                value.address([192, 0, 2, 10].into());
            })
        };
        let values: Vec<_> = (0..BLOCK).map(write).collect();
        for (number, value) in values.iter().enumerate() {
            assert_eq!(*value, format!("{number}00ff192.0.2.10"));
        }
    }
}
