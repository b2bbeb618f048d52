//! The client's address.

use std::net::{IpAddr, SocketAddr};

use ipnet::Ipv6Net;

use crate::config::Network;
use crate::limit::Subject;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Peer {
    pub address: IpAddr,
    /// The address may be that of a proxy, with many clients behind it.
    pub is_doubtful: bool,
}

/// Reads the lines of the forwarding header from the right, up to the first address that is not a trusted proxy.
/// What lies further left was written by the client.
pub fn resolve_address<'a>(
    socket: IpAddr,
    lines: impl DoubleEndedIterator<Item = &'a [u8]>,
    trusted: &[Network],
) -> Peer {
    let mut address = socket.to_canonical();
    let is_trusted = |address: &IpAddr| trusted.iter().any(|network| network.0.contains(address));
    let mut hops = lines
        .rev()
        .flat_map(|line| line.rsplit(|byte| *byte == b','))
        .map(<[u8]>::trim_ascii)
        .filter(|hop| !hop.is_empty());
    if !is_trusted(&address) {
        return Peer { address, is_doubtful: hops.next().is_some() };
    }
    while is_trusted(&address) {
        match hops.next().map(parse_hop) {
            Some(Some(hop)) => address = hop,
            // A trusted proxy did not know its client.
            Some(None) => return Peer { address, is_doubtful: true },
            None => break,
        }
    }
    Peer { address, is_doubtful: false }
}

/// Takes an address with or without a port, brackets or a zone.
fn parse_hop(hop: &[u8]) -> Option<IpAddr> {
    let text = str::from_utf8(hop).ok()?;
    if let Ok(socket) = text.parse::<SocketAddr>() {
        return Some(socket.ip().to_canonical());
    }
    let bare = text.trim_start_matches('[').split([']', '%']).next()?;
    bare.parse().ok().map(|address: IpAddr| address.to_canonical())
}

/// One IPv6 customer holds a whole network, so it is the network that is counted.
pub fn address_subject(address: IpAddr, ipv6_prefix: u8) -> Subject {
    match address.to_canonical() {
        IpAddr::V4(address) => Subject::new("ip", &address.octets()),
        IpAddr::V6(address) => {
            let network = Ipv6Net::new(address, ipv6_prefix).map_or(address, |network| network.network());
            Subject::new("ip", &network.octets())
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn resolve(socket: &str, lines: &[&str]) -> (String, bool) {
        let lines = lines.iter().map(|line| line.as_bytes());
        let peer = resolve_address(socket.parse().unwrap(), lines, &["10.0.0.0/8".parse().unwrap()]);
        (peer.address.to_string(), peer.is_doubtful)
    }

    #[test]
    fn one_address_however_it_is_spelled() {
        for hop in ["198.51.100.7", " 198.51.100.7:40001", "::ffff:198.51.100.7", "[::FFFF:c633:6407]:1"] {
            assert_eq!(resolve("::ffff:10.0.0.1", &[hop]), ("198.51.100.7".into(), false), "{hop}");
        }
        for hop in ["2001:db8::1", "[2001:DB8:0::1]", "[2001:db8::1]:80", "2001:db8::1%eth0"] {
            assert_eq!(resolve("10.0.0.1", &[hop]).0, "2001:db8::1", "{hop}");
        }
    }

    #[test]
    fn reads_all_lines_from_the_right_as_far_as_trust_goes() {
        assert_eq!(resolve("10.0.0.1", &["192.0.2.1, 192.0.2.2", "10.0.0.3,, 10.0.0.2"]), ("192.0.2.2".into(), false));
        assert_eq!(resolve("10.0.0.1", &["10.0.0.9"]), ("10.0.0.9".into(), false));
        assert_eq!(resolve("10.0.0.1", &["192.0.2.1, unknown"]), ("10.0.0.1".into(), true));
        assert_eq!(resolve("192.0.2.9", &["192.0.2.1"]), ("192.0.2.9".into(), true));
    }
}
