use std::{
    net::{IpAddr, SocketAddr},
    sync::Arc,
};

use htmd::options::{NestingDepthLimit, Options};
use reqwest::{
    Client, Response, Url,
    header::{CONTENT_TYPE, LOCATION},
    redirect,
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use skillway_sdk::{Skill, SkillError};

const MAX_PAGE_BYTES: usize = 2 << 20;
const MAX_REDIRECTS: usize = 5;
/// The converter recurses, and the parser's time grows with the square of the open tags.
const MAX_NESTING: usize = 128;
const MAX_TAGS: usize = 40_000;

/// Downloads a public web page, and gives its HTML.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Fetch {
    /// An http or https address.
    url: String,
}

#[derive(Serialize, JsonSchema)]
struct Page {
    /// Where the page was, after any redirects.
    url: String,
    html: String,
}

/// Converts the HTML of a web page to Markdown.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Html {
    html: String,
}

#[derive(Serialize, JsonSchema)]
pub(super) struct Markdown {
    markdown: String,
}

pub(super) fn to_markdown(Html { html }: Html) -> Result<Markdown, SkillError> {
    if html.matches('<').count() > MAX_TAGS {
        return Err(SkillError::new(format!("it has more than {MAX_TAGS} tags")).with_code("TOO_COMPLEX"));
    }
    let options = Options { nesting_depth_limit: NestingDepthLimit::Error(MAX_NESTING), ..Options::default() };
    let converter = htmd::HtmlToMarkdown::builder().options(options).skip_tags(vec!["head", "script", "style"]).build();
    let markdown = converter
        .convert(html.as_str())
        .map_err(|error| SkillError::new(error.to_string()).with_code("TOO_COMPLEX"))?;
    Ok(Markdown { markdown })
}

/// The bundled skill `fetch_page`. It reaches only public addresses, and the hosts in `private_hosts`.
pub fn fetch_page(private_hosts: Vec<String>) -> Skill {
    let private_hosts: Arc<[String]> = private_hosts.into();
    let skill =
        Skill::new("fetch_page", move |input, _| fetch(input, private_hosts.clone())).side_effects(["read:network"]);
    super::found_by(skill, "web", &["download this web page", "get the page at this link"])
}

async fn fetch(Fetch { url }: Fetch, private_hosts: Arc<[String]>) -> Result<Page, SkillError> {
    let not_an_address = |error| SkillError::new(format!("not a web address: {error}"));
    let mut url = Url::parse(&url).map_err(not_an_address)?;
    for _ in 0..=MAX_REDIRECTS {
        let response = get(&url, &private_hosts).await?;
        let status = response.status();
        match response.headers().get(LOCATION).and_then(|next| next.to_str().ok()) {
            Some(next) if status.is_redirection() => url = url.join(next).map_err(not_an_address)?,
            _ if status.is_success() => return Ok(Page { url: url.into(), html: read(response).await? }),
            _ => return Err(SkillError::new(format!("the server answered {status}"))),
        }
    }
    Err(SkillError::new(format!("the page redirects more than {MAX_REDIRECTS} times")))
}

/// Connects to the very addresses that it checked, and through no proxy, so a name cannot change its meaning between.
async fn get(url: &Url, private_hosts: &[String]) -> Result<Response, SkillError> {
    let ("http" | "https", Some(host), Some(port)) = (url.scheme(), url.host_str(), url.port_or_known_default()) else {
        return Err(SkillError::new("the address must start with http:// or https://"));
    };
    let found = tokio::net::lookup_host((host.trim_matches(['[', ']']), port)).await;
    let addresses: Vec<SocketAddr> = found.map_err(|_| SkillError::new(format!("there is no host {host}")))?.collect();
    if !private_hosts.iter().any(|allowed| allowed == host) && !addresses.iter().all(|address| is_public(address.ip()))
    {
        return Err(SkillError::new(format!("{host} is not a public address")).with_code("PRIVATE_ADDRESS"));
    }
    let client = Client::builder().no_proxy().redirect(redirect::Policy::none()).resolve_to_addrs(host, &addresses);
    let client = client.user_agent(concat!("skillway/", env!("CARGO_PKG_VERSION"))).build()?;
    client.get(url.clone()).send().await.map_err(|_| SkillError::retryable(format!("cannot reach {host}")))
}

async fn read(mut response: Response) -> Result<String, SkillError> {
    let kind =
        response.headers().get(CONTENT_TYPE).and_then(|kind| kind.to_str().ok()).unwrap_or("text/html").to_lowercase();
    if !kind.starts_with("text/") && !kind.contains("html") {
        return Err(SkillError::new("the address is not that of a web page"));
    }
    let mut bytes = Vec::new();
    while let Some(chunk) = response.chunk().await.map_err(|_| SkillError::retryable("the download broke off"))? {
        bytes.extend(chunk);
        if bytes.len() > MAX_PAGE_BYTES {
            return Err(SkillError::new(format!("the page is larger than {} MiB", MAX_PAGE_BYTES >> 20)));
        }
    }
    let named = kind
        .split_once("charset=")
        .and_then(|(_, name)| encoding_rs::Encoding::for_label(name.trim_matches('"').as_bytes()));
    match named.unwrap_or(encoding_rs::UTF_8).decode(&bytes) {
        (text, _, false) => Ok(text.into_owned()),
        (_, encoding, true) => Err(SkillError::new(format!("the page is not valid {}", encoding.name()))),
    }
}

fn is_public(address: IpAddr) -> bool {
    match address.to_canonical() {
        IpAddr::V4(v4) => {
            let is_reserved =
                matches!(v4.octets(), [0 | 224.., ..] | [100, 64..=127, ..] | [192, 0, 0, _] | [198, 18 | 19, ..]);
            !(is_reserved || v4.is_private() || v4.is_loopback() || v4.is_link_local() || v4.is_documentation())
        }
        // Global unicast, but for the ranges that wrap an IPv4 address.
        IpAddr::V6(v6) => match v6.segments() {
            [0x2001, 0..0x200, ..] | [0x2002, ..] => false,
            [first, ..] => (0x2000..0x4000).contains(&first),
        },
    }
}

#[test]
fn only_global_addresses_are_public() {
    for private in
        ["127.0.0.2", "0.0.0.0", "10.1.2.3", "169.254.0.9", "100.64.0.1", "::1", "fd00::1", "::ffff:10.0.0.1"]
    {
        assert!(!is_public(private.parse().unwrap()), "{private}");
    }
    assert!(["11.0.0.1", "2a00::1"].iter().all(|public| is_public(public.parse().unwrap())));
}
