//! Answers as typed values.

use std::marker::PhantomData;

use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::{CancelHandle, Client, EventStream, Session};
use crate::output::PartialValue;
use crate::types::{
    Error, ErrorKind, Event, FinishReason, Format, Request, Response, Result, TypeCheck,
};

/// A typed answer.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Object<T> {
    /// The value.
    pub value: T,
    /// The response that held it.
    pub response: Response,
}

/// A typed answer that is still arriving. Dropping it cancels the turn.
///
/// ```no_run
/// # async fn example(client: acp_llm::Client) -> acp_llm::Result<()> {
/// let mut colours = client.stream_object::<Vec<String>>("Name five colours");
/// while let Some(partial) = colours.next().await? {
///     println!("{partial}");
/// }
/// let colours: Vec<String> = colours.finish().await?.value;
/// # Ok(()) }
/// ```
#[must_use = "dropping the stream cancels the turn"]
pub struct ObjectStream<T> {
    events: EventStream,
    partial: PartialValue,
    outcome: Option<Result<Response>>,
    value: PhantomData<fn() -> T>,
}

impl Client {
    /// Asks for a `T`, by its JSON Schema unless the request has a [`Format`] of its own. With
    /// tools, use [`generate`](Self::generate) and [`Response::object`]: the answer may be calls.
    ///
    /// ```no_run
    /// #[derive(serde::Deserialize, schemars::JsonSchema)]
    /// struct City { name: String, population: u64 }
    ///
    /// # async fn example(client: acp_llm::Client) -> acp_llm::Result<()> {
    /// let city = client.generate_object::<City>("The largest city in Norway").await?.value;
    /// # Ok(()) }
    /// ```
    pub async fn generate_object<T: DeserializeOwned + JsonSchema>(
        &self,
        request: impl Into<Request>,
    ) -> Result<Object<T>> {
        Object::read(self.generate(typed::<T>(request.into())).await?)
    }

    /// Like [`generate_object`](Self::generate_object), showing the value as it grows.
    pub fn stream_object<T: DeserializeOwned + JsonSchema>(
        &self,
        request: impl Into<Request>,
    ) -> ObjectStream<T> {
        ObjectStream::new(self.stream(typed::<T>(request.into())))
    }
}

impl Session {
    /// See [`Client::generate_object`].
    pub async fn generate_object<T: DeserializeOwned + JsonSchema>(
        &self,
        request: impl Into<Request>,
    ) -> Result<Object<T>> {
        Object::read(self.generate(typed::<T>(request.into())).await?)
    }

    /// See [`Client::stream_object`].
    pub fn stream_object<T: DeserializeOwned + JsonSchema>(
        &self,
        request: impl Into<Request>,
    ) -> ObjectStream<T> {
        ObjectStream::new(self.stream(typed::<T>(request.into())))
    }
}

impl Format {
    /// The JSON Schema of `T`.
    pub fn of<T: JsonSchema>() -> Self {
        let schema = schemars::schema_for!(T).to_value();
        Self::Schema(schema)
    }
}

fn typed<T: DeserializeOwned + JsonSchema>(mut request: Request) -> Request {
    request.type_check = Some(TypeCheck(|json| {
        serde_json::from_str::<T>(json).map(drop).map_err(|it| it.to_string())
    }));
    if request.format == Format::Text { request.format(Format::of::<T>()) } else { request }
}

impl Response {
    /// Reads the answer to a request for JSON as a `T`.
    pub fn object<T: DeserializeOwned>(&self) -> Result<T> {
        let is_cancelled = self.finish_reason == FinishReason::Cancelled;
        serde_json::from_str(if is_cancelled { "" } else { &self.text }).map_err(|cause| {
            let message = match self.tool_calls.first() {
                Some(call) => {
                    format!("the answer is a call of {}; send its result first", call.name)
                }
                None if is_cancelled => "the turn was cancelled before its value was whole".into(),
                None => format!("the answer is no {}: {cause}", std::any::type_name::<T>()),
            };
            Error::new(ErrorKind::InvalidOutput, message)
                .after_prompt(true)
                .with_partial(self.clone())
                .with_source(cause)
        })
    }
}

impl<T: DeserializeOwned> Object<T> {
    fn read(response: Response) -> Result<Self> {
        Ok(Self { value: response.object()?, response })
    }
}

impl<T: DeserializeOwned> ObjectStream<T> {
    fn new(events: EventStream) -> Self {
        Self { events, partial: PartialValue::default(), outcome: None, value: PhantomData }
    }

    /// The value, each time it has grown; `None` once it is whole and valid. It is lent, not
    /// copied, so that a large one costs no more than its size.
    pub async fn next(&mut self) -> Result<Option<&Value>> {
        while self.outcome.is_none() {
            let text = match self.events.next().await {
                Some(Ok(Event::Text(text))) => text,
                Some(Ok(Event::Finished(response))) => {
                    self.outcome = Some(Ok(*response));
                    // Only what follows a number shows that it is complete.
                    "\n".into()
                }
                Some(Ok(_)) => continue,
                Some(Err(error)) => return self.outcome.insert(Err(error)).clone().map(|_| None),
                None => break,
            };
            if self.partial.push(&text) {
                return Ok(self.partial.value());
            }
        }
        Ok(None)
    }

    /// Waits for the end and gives the typed value.
    pub async fn finish(self) -> Result<Object<T>> {
        match self.outcome {
            Some(outcome) => Object::read(outcome?),
            None => Object::read(self.events.response().await?),
        }
    }

    /// A handle with which another task can cancel the turn.
    pub fn cancel_handle(&self) -> CancelHandle {
        self.events.cancel_handle()
    }
}
