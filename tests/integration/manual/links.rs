use std::collections::HashSet;

use pulldown_cmark::{Event, Tag, TagEnd};

use super::{Page, pages, project};

/// The anchors that GitHub gives the page's headings.
fn anchors(page: &Page) -> HashSet<String> {
    let mut anchors = HashSet::new();
    let mut heading = String::new();
    for (_, event) in page.events() {
        match event {
            Event::Start(Tag::Heading { .. }) => heading.clear(),
            Event::Text(text) | Event::Code(text) => heading += &text,
            Event::End(TagEnd::Heading(_)) => {
                let mut slug = heading.to_lowercase().replace(' ', "-");
                slug.retain(|character| character.is_alphanumeric() || "-_".contains(character));
                let mut anchor = slug.clone();
                let mut repeats = 0;
                while !anchors.insert(anchor) {
                    repeats += 1;
                    anchor = format!("{slug}-{repeats}");
                }
            }
            _ => {}
        }
    }
    anchors
}

fn leads_somewhere(page: &Page, link: &str) -> bool {
    let (file, anchor) = link.split_once('#').unwrap_or((link, ""));
    let target = if file.is_empty() { page.path.clone() } else { page.path.with_file_name(file) };
    target.exists() && (anchor.is_empty() || anchors(&Page::read(target)).contains(anchor))
}

#[test]
fn every_relative_link_leads_somewhere() {
    let mut broken = Vec::new();
    let mut checked = 0;
    for page in pages() {
        for (line, event) in page.events() {
            let Event::Start(Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. }) = event else { continue };
            if dest_url.contains("://") {
                continue;
            }
            checked += 1;
            if !leads_somewhere(&page, &dest_url) {
                broken.push(format!("{}: {dest_url}", page.place(line)));
            }
        }
    }
    assert!(broken.is_empty(), "broken links:\n{}", broken.join("\n"));
    assert!(checked > 10);
}

#[test]
fn a_missing_file_or_heading_is_noticed() {
    let readme = Page::read(project().join("README.md"));
    let links = ["#querygate", "docs/limits.md", "#no-such-heading", "docs/no-such-page.md"];
    assert_eq!(links.map(|link| leads_somewhere(&readme, link)), [true, true, false, false]);
}
