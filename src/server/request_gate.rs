//! Lets actix-web see one request at a time.
//!
//! actix-web decodes every pipelined request in its buffer at once. A few hundred kilobytes of them then take many
//! megabytes. It also frames each response for the last request that it decoded, which corrupts the replies when
//! `HEAD` and `GET` are mixed.
//!
//! The gate parses no HTTP. A request's head ends in a blank line, so the gate only holds back the last byte of each
//! blank line, and all that follows it, until it is safe to let that line through.

#[derive(Default)]
pub(super) struct RequestGate {
    /// Whether one more blank line may pass in this poll.
    is_open: bool,
    /// This many more bytes belong to the current request's body, so they pass whatever they hold.
    body_bytes: usize,
    /// How many bytes have passed since the last blank line that needed the gate to be open.
    passed_since_head: usize,
    /// The last two bytes that passed.
    tail: [u8; 2],
    /// Whether the gate has held anything back since `begin_poll`.
    has_blocked: bool,
}

impl RequestGate {
    /// At most one blank line passes in each poll. If it ends a head or a chunked body, the connection knows that by
    /// the next poll, and expects no other.
    pub fn begin_poll(&mut self, expects_blank_line: bool) {
        self.is_open = expects_blank_line;
        self.has_blocked = false;
    }

    /// Whether another poll would get further than the last one did.
    pub fn would_pass_more(&self, expects_blank_line: bool) -> bool {
        self.has_blocked && (expects_blank_line || self.body_bytes > 0)
    }

    /// Lets the body through that the last head declared.
    pub fn expect_body(&mut self, length: usize) {
        self.body_bytes = length.saturating_sub(self.passed_since_head);
    }

    /// Returns how many of these bytes may go to actix-web. The rest must be offered again later.
    pub fn pass(&mut self, bytes: &[u8]) -> usize {
        let in_body = self.body_bytes.min(bytes.len());
        self.body_bytes -= in_body;
        let mut head_end = None;
        let mut length = bytes.len();
        for line_feed in memchr::memchr_iter(b'\n', &bytes[in_body..]).map(|offset| in_body + offset) {
            if !matches!(self.two_before(bytes, line_feed), [_, b'\n'] | [b'\n', b'\r']) {
                continue;
            }
            if !self.is_open {
                self.has_blocked = true;
                length = line_feed;
                break;
            }
            self.is_open = false;
            head_end = Some(line_feed + 1);
        }
        self.passed_since_head = head_end.map_or(self.passed_since_head.saturating_add(length), |end| length - end);
        self.tail = self.two_before(bytes, length);
        length
    }

    fn two_before(&self, bytes: &[u8], position: usize) -> [u8; 2] {
        match bytes[..position] {
            [] => self.tail,
            [last] => [self.tail[1], last],
            [.., before_last, last] => [before_last, last],
        }
    }
}

#[cfg(test)]
mod tests {
    use super::RequestGate;

    #[test]
    fn however_input_is_split_a_request_passes_whole_and_the_next_head_does_not() {
        let mut random = fastrand::Rng::with_seed(5);
        for _ in 0..2000 {
            let line_end = random.choice(["\r\n", "\n"]).unwrap();
            let head = format!("POST / HTTP/1.1{line_end}Host: x{line_end}{line_end}");
            let body: String = (0..random.usize(..12)).map(|_| random.choice(['\r', '\n', 'a']).unwrap()).collect();
            let input = [&*head, &body].concat().repeat(3).into_bytes();

            let mut gate = RequestGate::default();
            let mut passed = 0;
            let mut is_idle = true;
            loop {
                gate.begin_poll(is_idle);
                let arrived = input.len().min(passed + random.usize(1..80));
                let length = gate.pass(&input[passed..arrived]);
                passed += length;
                if is_idle && passed >= head.len() {
                    is_idle = false;
                    gate.expect_body(body.len());
                } else if length == 0 {
                    break;
                }
            }
            assert_eq!(passed, 2 * head.len() + body.len() - 1, "{head:?} {body:?}");
            assert!(gate.would_pass_more(true) && !gate.would_pass_more(false));
        }
    }
}
