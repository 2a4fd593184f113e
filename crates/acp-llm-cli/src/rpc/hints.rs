//! The next steps that messages offer, in the words of the host's own settings.

use acp_llm::internal::Hints;
use serde::Deserialize;

macro_rules! given_hints {
    ($($name:ident = $default:literal,)*) => {
        /// What messages name as a next step. `{name}` and `{agent}` are filled in.
        #[derive(Deserialize)]
        #[cfg_attr(test, derive(schemars::JsonSchema), schemars(rename = "Hints"))]
        #[serde(default)]
        pub(crate) struct GivenHints {
            $($name: String,)*
        }

        impl Default for GivenHints {
            fn default() -> Self {
                Self { $($name: $default.into(),)* }
            }
        }

        impl GivenHints {
            /// A host gives them once.
            pub(super) fn leak(self) -> Hints {
                Hints { $($name: self.$name.leak(),)* }
            }
        }
    };
}

given_hints! {
    trust = "`trust: true`",
    plain = "`plain: true`",
    cwd = "`cwd`",
    approve_edits = "`permissions: \"approve-edits\"`",
    allow_command = "`allow-command: [{name}]`",
    allow_tool = "`allow-tool: [{name}]`",
    approve_all = "`permissions: \"approve-all\"`",
    writable = "`writable`",
    sandbox_off = "`sandbox: \"off\"`",
    billing_api = "`billing: \"api\"`",
    billing_subscription = "`billing: \"subscription\"`",
    max_quota = "`max-quota`",
    wait = "`wait`",
    fallback = "`fallback`",
    install = "run \"acp-llm install {agent}\"",
    login = "run \"acp-llm login {agent}\"",
}
