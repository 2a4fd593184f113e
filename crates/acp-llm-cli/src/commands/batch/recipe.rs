//! Makes the request of a row, and the fingerprint by which a later run knows that it is the same.

use acp_llm::internal::read_text;
use acp_llm::{Error, Format, Message, Part, Preset, Request, Role};
use blake3::Hasher;

use super::Args;
use super::input::{Row, Values};
use super::template::Template;
use crate::settings::invalid;

const DEFAULT_TEMPLATE: &str = "{{prompt}}";

pub(super) struct Recipe {
    prompt: Template,
    /// The paths that have a field in them.
    own_files: Vec<Template>,
    common_files: Vec<Part>,
    /// A request without its message.
    blank: Request,
    /// It has taken in what all rows share. The agent and the model are no part of that, so that
    /// another can finish what one has begun.
    common: Hasher,
}

impl Recipe {
    pub(super) fn new(args: &Args, preset: &Preset) -> Result<Self, Error> {
        let from_file = args.template_file.as_deref().map(read_text).transpose()?;
        let from_file = from_file.map(|text| text.replace("\r\n", "\n").trim_end().to_owned());
        let text = from_file.as_deref().or(args.template.as_deref()).unwrap_or(DEFAULT_TEMPLATE);
        let prompt =
            Template::parse(text).map_err(|cause| invalid(format!("the template {cause}")))?;
        let blank = args.answer.request()?.whole_text();
        let mut common = Hasher::new();
        take_in(&mut common, &(&preset.system, &preset.append_system, blank.get_format()));
        if args.answer.final_message {
            take_in(&mut common, &"final");
        }
        let (mut own_files, mut common_files) = (Vec::new(), Vec::new());
        for path in &args.attach {
            // A backslash before a field is Windows's separator here, and no escape.
            let template = Template::parse(&path.replace("\\{{", "/{{"))
                .map_err(|cause| invalid(format!("--attach {cause}")))?;
            if template.fields().next().is_some() {
                own_files.push(template);
            } else {
                common_files.push(Part::attach(path)?);
            }
        }
        common_files.iter().for_each(|file| take_in_part(&mut common, file));
        let recipe = Self { prompt, own_files, common_files, blank, common };
        if recipe.fields().is_empty() {
            return Err(invalid(
                "the template has no field, so every row would ask the same; write a field in \
                 double braces, as in \"Translate {{text}}\"",
            ));
        }
        Ok(recipe)
    }

    pub(super) fn fields(&self) -> Vec<String> {
        let mut names: Vec<_> = self.templates().flat_map(Template::fields).cloned().collect();
        names.sort();
        names.dedup();
        names
    }

    pub(super) fn has_schema(&self) -> bool {
        *self.blank.get_format() != Format::Text
    }

    /// What is the row's own in its request, or why it has none.
    pub(super) fn parts(&self, row: &Row) -> Result<Vec<Part>, Error> {
        let fault = |cause: &str| invalid(format!("line {} {cause}", row.line));
        let values = row.values.as_ref().map_err(|cause| fault(cause))?;
        if !self.templates().any(|template| template.has_value_in(values)) {
            return Err(fault(&format!("has nothing in {:?}", self.fields().join(", "))));
        }
        let text = Some(self.prompt.fill(values)).filter(|text| !text.trim().is_empty());
        text.map(Part::Text).map(Ok).into_iter().chain(self.files_of(values)).collect()
    }

    pub(super) fn fingerprint(&self, parts: &[Part]) -> u64 {
        let (mut hasher, mut bytes) = (self.common.clone(), [0; 8]);
        parts.iter().for_each(|part| take_in_part(&mut hasher, part));
        hasher.finalize_xof().fill(&mut bytes);
        u64::from_le_bytes(bytes)
    }

    pub(super) fn request(&self, parts: Vec<Part>) -> Request {
        let parts = parts.into_iter().chain(self.common_files.iter().cloned());
        self.blank.clone().message(Message::new(Role::User, parts))
    }

    fn templates(&self) -> impl Iterator<Item = &Template> {
        [&self.prompt].into_iter().chain(&self.own_files)
    }

    fn files_of(&self, values: &Values) -> impl Iterator<Item = Result<Part, Error>> {
        let named = self.own_files.iter().filter(|path| path.has_value_in(values));
        named.map(|path| Part::attach(path.fill(values).trim()))
    }
}

/// A file counts by what it holds, so that its folder can be moved.
fn take_in_part(hasher: &mut Hasher, part: &Part) {
    match part {
        Part::File(file) => take_in(hasher, &(&file.name, &file.media)),
        other => take_in(hasher, other),
    }
}

fn take_in(hasher: &mut Hasher, value: &impl serde::Serialize) {
    // A hasher takes any write, and these values have only strings as keys.
    let _ = serde_json::to_writer(hasher, value);
}
