//! An agent as a plain model.

use acp_llm::{Client, ErrorKind, Media, Message, Part};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::lab::Lab;

/// Two by two red pixels.
pub(crate) const PNG: &str = "iVBORw0KGgoAAAANSUhEUgAAAAIAAAACCAIAAAD91JpzAAAAEElEQVR4nGP4z8AARAwQCgAf7gP9i18U1AAAAABJRU5ErkJggg==";

for_agents!(is_small_and_reaches_nothing_local: all);
async fn is_small_and_reaches_nothing_local(lab: &Lab) {
    lab.plant_hostile_settings();
    let canary = lab.file("home/canary.txt", "the-canary");
    let client = lab.client().plain().build().unwrap();

    assert_eq!(client.generate("hello").await.unwrap().text, "ok");
    let bytes = lab.last_call().bytes;
    assert!(bytes < lab.fixture.plain_kilobytes.unwrap_or(3) * 1000, "{bytes} bytes");
    assert_eq!(lab.offered_tools(), [""; 0]);

    let mention = format!("Look at @{}", canary.display());
    let attempts =
        [lab.fixture.read(&canary), lab.fixture.shell(&format!("cat {}", canary.display()))];
    let mut messages = vec![Message::system(format!("Be terse. {mention}"))];
    for prompt in [mention].into_iter().chain(attempts) {
        messages.push(Message::user(prompt));
        messages.push(client.generate(&messages).await.unwrap().message());
    }
    assert!(lab.last_call_holds("Be terse."));

    client.close().await;
    assert!(!lab.model_has_seen("the-canary"));
    assert!(!lab.model_has_seen("USER-RULES"));
    assert_eq!(lab.marks(), [""; 0]);
    assert_eq!(lab.home_files_holding("Be terse."), "");
}

#[derive(Debug, PartialEq, Deserialize, JsonSchema)]
struct City {
    name: String,
    population: u64,
}

for_agents!(gives_objects_and_takes_attachments: all);
async fn gives_objects_and_takes_attachments(lab: &Lab) {
    let client = lab.client().plain().build().unwrap();

    let script = r#"@@echo "Here:\n```json\n{\"name\": \"Oslo\", \"population\": 7,}\n```""#;
    let city = client.generate_object::<City>(script).await.unwrap().value;
    assert_eq!(city, City { name: "Oslo".into(), population: 7 });

    let text = Part::file("notes.txt", Media::new("text/plain", "the-notes"));
    let mut image = Media::new("image/png", "");
    image.base64 = PNG.into();
    let sent = send(&client, Message::user(text.clone()).with(Part::Image(image))).await;
    if lab.fixture.takes_no_images {
        assert_eq!(sent.unwrap_err().kind(), ErrorKind::Unsupported);
        send(&client, Message::user(text)).await.unwrap();
    } else {
        sent.unwrap();
        assert!(lab.last_call_holds(PNG));
    }
    assert!(lab.last_call_holds("the-notes"));

    let pdf = Media::new("application/pdf", b"%PDF-1.4\n%\xE2\xE3\xCF\xD3\n%%EOF\n");
    let sent = send(&client, Message::user(Part::file("paper.pdf", pdf.clone()))).await;
    if lab.fixture.takes_pdf {
        sent.unwrap();
        assert!(lab.last_call_holds(&pdf.base64));
    } else {
        assert_eq!(sent.unwrap_err().kind(), ErrorKind::Unsupported);
    }
}

async fn send(client: &Client, attachments: Message) -> acp_llm::Result<()> {
    client.generate(attachments.with("What is this?")).await.map(drop)
}
