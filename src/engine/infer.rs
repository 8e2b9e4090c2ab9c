//! Infers a source from a collection's files, on all cores.

use super::Inlet;
use crate::{
    connector::File,
    data::{Field, Result},
    format::{
        CHUNK_BYTES,
        infer::{Inferred, Profile},
    },
    parallel::{self, Cancel, Flow},
};

/// Reads all of `files`, or only up to `most_chunks` chunks for a first answer. A file that cannot
/// be read has no say, unless none can. `known` are fields that the files are expected to have.
pub fn infer(
    inlet: &Inlet,
    files: &[File],
    known: &[Field],
    most_chunks: usize,
    cancel: &Cancel,
) -> Result<Inferred> {
    let (mut all, mut failure, mut chunks_left) = (None::<Profile>, None, most_chunks);
    let mut detected = Vec::new();
    for file in files {
        let profile = inlet.read(file, known, |mut reader| {
            let (layout, options) = (reader.layout.clone(), reader.options.clone());
            if all.is_none() {
                detected = reader.detected.clone();
            }
            let mut profile = Profile::of_layout(&layout, &options);
            let chunks =
                std::iter::from_fn(|| reader.next_chunk(CHUNK_BYTES).transpose()).take(chunks_left.max(1));
            let observe =
                |chunk| cancel.check().map(|()| Profile::of_rows(&layout, &layout.split(chunk), &options));
            parallel::ordered(chunks, observe, |part| {
                chunks_left = chunks_left.saturating_sub(1);
                profile.merge(part);
                Ok(Flow::More)
            })?;
            profile.add_folders(&reader);
            Ok(profile)
        });
        cancel.check()?;
        match profile {
            Ok(profile) => all.get_or_insert_default().merge_file(profile),
            Err(error) => failure = failure.or(Some(error)),
        }
        if chunks_left == 0 {
            break;
        }
    }
    match (all, failure) {
        (None, Some(failure)) => Err(failure),
        (all, _) => Ok(Inferred { detected, ..all.unwrap_or_default().conclude()? }),
    }
}
