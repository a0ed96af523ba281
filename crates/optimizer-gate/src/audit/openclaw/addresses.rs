//! Tells public addresses from private ones.

use std::net::IpAddr;

use crate::audit::Subject;
use crate::audit::check::Hit;
use crate::audit::setting::Setting;

pub(super) fn cleartext(subject: &Subject<'_>) -> Vec<Hit> {
    let is_public = |url: &Setting<'_>| {
        let authority = url
            .str()?
            .strip_prefix("http://")?
            .split(['/', '?', '#'])
            .next()?
            .rsplit('@')
            .next()?;
        let host = authority
            .strip_prefix('[')
            .map_or(authority.split(':').next(), |v6| v6.split(']').next())?;
        let is_local_name = [
            ".local",
            ".localhost",
            ".internal",
            ".lan",
            ".home.arpa",
            ".ts.net",
        ]
        .iter()
        .any(|end| host.ends_with(end));
        Some(if host.parse::<IpAddr>().is_ok() {
            covers_public(host)
        } else {
            host.contains('.') && !host.contains('$') && !is_local_name
        })
    };
    let urls = subject.select(&["models.providers.*.baseUrl", "mcp.servers.*.url"]);
    urls.iter()
        .filter(|url| is_public(url) == Some(true))
        .map(|url| url.that("is plain http to a public host"))
        .collect()
}

/// Whether an address, or a range such as `10.0.0.0/7`, reaches outside the private networks.
pub(super) fn covers_public(range: &str) -> bool {
    const PRIVATE: [&str; 10] = [
        "10.0.0.0/8",
        "172.16.0.0/12",
        "192.168.0.0/16",
        "127.0.0.0/8",
        "169.254.0.0/16",
        "100.64.0.0/10",
        "0.0.0.0",
        "::1",
        "fc00::/7",
        "fe80::/10",
    ];
    // As the leading bits of an IPv6 address.
    let parse = |range: &str| {
        let (address, bits) = range
            .split_once('/')
            .map_or((range, None), |(address, bits)| {
                (address, bits.parse::<u8>().ok())
            });
        Some(match address.parse().ok()? {
            IpAddr::V4(v4) => (
                v4.to_ipv6_mapped().to_bits(),
                u32::from(bits.unwrap_or(32)) + 96,
            ),
            IpAddr::V6(v6) => (v6.to_bits(), u32::from(bits.unwrap_or(128))),
        })
    };
    let Some((address, bits)) = parse(range) else {
        return false;
    };
    let mut private = PRIVATE.into_iter().filter_map(parse);
    !private
        .any(|(network, prefix)| bits >= prefix && (address ^ network).leading_zeros() >= prefix)
}
