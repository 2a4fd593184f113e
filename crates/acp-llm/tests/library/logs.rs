use tracing_subscriber::fmt::format::FmtSpan;

use crate::support::*;

#[tokio::test]
async fn a_call_has_a_genai_span_and_no_log_holds_content_or_secrets() {
    let agent = ScriptedAgent::new();
    let path = agent.dir().join("trace");
    let log = tracing_subscriber::fmt().with_max_level(tracing::Level::TRACE).with_ansi(false);
    let log =
        log.with_span_events(FmtSpan::CLOSE).with_writer(std::fs::File::create(&path).unwrap());
    // Global, as a subscriber for one thread misses call sites that other threads met first.
    let only_this_test = std::thread::current().id();
    let filter = tracing_subscriber::filter::dynamic_filter_fn(move |_, _| {
        std::thread::current().id() == only_this_test
    });
    let log = tracing_subscriber::layer::SubscriberExt::with(log.finish(), filter);
    tracing::subscriber::set_global_default(log).unwrap();

    let server = serde_json::from_value(
        json!({"url": "https://mcp.invalid", "headers": {"A": "PRIVATE-header"}}),
    );
    let builder = builder(&agent).credential("KEY", "PRIVATE-key").mcp_server("m", server.unwrap());
    let client = builder.system("PRIVATE system").model("large").build().unwrap();
    client
        .stream("@@raw PRIVATE noise\n@@log PRIVATE log\n@@echo PRIVATE answer")
        .response()
        .await
        .unwrap();
    failure(&client, "@@error 1 PRIVATE").await;
    let pool = Pool::new(PoolLimits { sessions: 1, spares: false, ..PoolLimits::default() });
    let crowded = with_profile(&agent, "retire-after = 2").pool(pool).build().unwrap();
    text(&crowded, "PRIVATE").await;
    failure(&crowded, "@@error -32002 PRIVATE").await;
    client.close().await;

    let log = std::fs::read_to_string(path).unwrap();
    for field in [
        "gen_ai.agent.name=\"scripted\"",
        "gen_ai.response.model=\"large\"",
        "gen_ai.usage.input_tokens=11",
        "error.type=Agent",
        "a line is not one frame",
        "evicting a session agent=\"scripted\" reason=\"the limit on sessions was reached\"",
        "retrying a call agent=\"scripted\" cause=LostSession",
        "retiring a process agent=\"scripted\"",
    ] {
        assert!(log.contains(field), "{field} is not in: {log}");
    }
    assert!(!log.contains("PRIVATE"), "{log}");
}
