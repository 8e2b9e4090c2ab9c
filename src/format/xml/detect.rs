//! Works out which elements of a document are its records.

use std::collections::HashSet;

use super::{ANY, Element, Layout};
use crate::{
    data::{Error, Field, Result, words},
    format::Options,
    model::{ID, names::folded},
};

/// How many elements deep the records are looked for.
const WRAPPER_DEPTH: usize = 6;
/// No element has this name.
const NONE: &str = "-";

impl Layout {
    pub fn detect(head: &str, options: &Options, known: &[Field]) -> Result<Self> {
        let root = Element::parse_start(head).0;
        if root.name.eq_ignore_ascii_case("html") {
            return Err(Error::input("the file is a web page").hint("if it is a table, save it as xlsx or CSV; a download may also have saved a sign-in page in its place"));
        }
        if root.name == "Workbook" && head.contains("office:spreadsheet") {
            return Err(Error::input("the file is an XML spreadsheet of Excel 2003").hint("save it as xlsx"));
        }
        if let Some(path) = &options.record_path {
            let names_root = path.first().is_some_and(|first| {
                first.eq_ignore_ascii_case(&root.name) && !root.members().contains_key(first.as_str())
            });
            return Ok(Self { path: path[usize::from(names_root)..].into() });
        }
        let labels: HashSet<_> = known.iter().flat_map(Field::spellings).map(folded).collect();
        let mut paths = candidates(&root, 0);
        let matches = |path: &Vec<String>| {
            at(&root, path)
                .iter()
                .flat_map(|record| &record.children)
                .filter_map(|child| labels.get(&folded(&child.name)))
                .collect::<HashSet<_>>()
                .len()
        };
        match (
            all_paths(&[&root], 0).into_iter().rev().max_by_key(matches).filter(|path| matches(path) > 0),
            paths.len(),
        ) {
            // Records of several names stay together.
            (Some(path), 1)
                if paths[0].last().is_some_and(|last| last == ANY) && paths[0].len() == path.len() =>
            {
                Ok(Self { path: paths.remove(0) })
            }
            (Some(path), _) => Ok(Self { path }),
            // A list with nothing in it but a count or a date, as opposed to one record.
            (None, 0)
                if root.is_leaf()
                    || (!known.is_empty()
                        && root.children.len() <= 3
                        && root.children.iter().all(Element::is_leaf)) =>
            {
                Ok(Self { path: vec![NONE.into()] })
            }
            // One document to a file, such as an invoice with its lines.
            _ if root.children.iter().any(|child| {
                child.is_value()
                    && ["id", "number", "no"].iter().any(|end| folded(&child.name).ends_with(end))
            }) =>
            {
                Ok(Self { path: Vec::new() })
            }
            (None, 0 | 1) => Ok(Self { path: paths.pop().unwrap_or_default() }),
            (None, _) => Err(Error::input(format!(
                "the records could be at {}",
                words::some_of(paths.iter().map(|path| path.join(".")))
            ))
            .hint("set the collection's `record-path` to one of them, or to `.` if the root is one record")),
        }
    }
}

fn at<'a>(root: &'a Element<'a>, path: &[String]) -> Vec<&'a Element<'a>> {
    path.iter().fold(vec![root], |found, step| {
        found
            .into_iter()
            .flat_map(|parent| &parent.children)
            .filter(|child| step == ANY || child.name == *step)
            .collect()
    })
}

/// The paths from some elements to all that are within them, each after those that it leads through.
fn all_paths(parents: &[&Element<'_>], depth: usize) -> Vec<Vec<String>> {
    let mut groups = indexmap::IndexMap::<_, Vec<_>>::new();
    parents
        .iter()
        .flat_map(|parent| &parent.children)
        .filter(|child| !child.is_leaf() && depth < WRAPPER_DEPTH)
        .for_each(|child| groups.entry(&child.name).or_default().push(child));
    let inner = groups.into_iter().flat_map(|(name, group)| {
        all_paths(&group, depth + 1).into_iter().map(move |path| [vec![name.clone()], path].concat())
    });
    std::iter::once(Vec::new()).chain(inner).collect()
}

/// The paths from `parent` to elements that look like records.
fn candidates(parent: &Element<'_>, depth: usize) -> Vec<Vec<String>> {
    let mut groups = parent.members();
    let has_values = groups
        .values()
        .any(|group| group.len() == 1 && group[0].is_leaf() && !group[0].text.trim().is_empty());
    groups.retain(|name, group| {
        *name != "schema" && group.iter().any(|child| !child.is_leaf()) && depth < WRAPPER_DEPTH
    });
    let fields = |element: &Element<'_>| {
        element.children.iter().map(|child| folded(&child.name)).collect::<HashSet<_>>()
    };
    let shapes: Vec<_> = groups.values().map(|group| fields(group[0])).collect();
    let alike = |shape: &HashSet<String>| {
        shape.intersection(&shapes[0]).count() * 2 > shape.len().max(shapes[0].len())
    };
    if shapes.len() > 1
        && !has_values
        && shapes.iter().all(alike)
        && groups.values().all(|group| group[0].children.iter().any(Element::is_leaf))
    {
        return vec![vec![ANY.into()]];
    }
    // `<orders>` lists `<order>`, even when there is only one.
    let is_listed =
        |name: &str| folded(&parent.name).contains(folded(name).trim_end_matches('y')) && parent.name != name;
    let mut found = Vec::new();
    for (name, group) in &groups {
        let is_only_content = groups.len() == 1 && !has_values;
        let inner = || {
            candidates(group[0], depth + 1).into_iter().map(|path| [vec![(*name).to_owned()], path].concat())
        };
        let has_id = fields(group[0]).contains(ID);
        if group.len() > 1
            || (is_listed(name) && group[0].children.iter().any(Element::is_leaf))
            || (is_only_content && (has_id || inner().next().is_none()))
        {
            found.push(vec![(*name).to_owned()]);
        } else if !fields(parent).contains(ID) {
            found.extend(inner());
        }
    }
    found
}
