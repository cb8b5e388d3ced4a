//! Proof that a forgotten check does not compile.
//!
//! Each case is one function with two bodies. The first does something properly and must compile, so the second can
//! fail only for what it does differently. They are here because this crate sees the authority, the store and the
//! fleet, as any service does.

/// Makes a pair of documentation tests. `error` is the compiler's code for the failure.
macro_rules! case {
    (
        $(#[$meta:meta])*
        $name:ident($($parameters:tt)*)
        compiles { $($right:tt)* }
        fails_with $error:ident { $($wrong:tt)* }
    ) => {
        $(#[$meta])*
        #[doc = case!(@test "no_run", ($($parameters)*) { $($right)* })]
        #[doc = case!(@test concat!("compile_fail,", stringify!($error)), ($($parameters)*) { $($wrong)* })]
        mod $name {}
    };
    (@test $mode:expr, $parameters:tt { $($body:tt)* }) => {
        concat!(
            "```", $mode, "\n",
            "use keelward_authority::{*, actions::*, routing::*, token::Token};\n",
            "use keelward_fleet::{Connection, Link, Payload};\n",
            "use keelward_kubernetes::{installation::Account, request::ApiRequest};\n",
            "use keelward_policy::syntax::{Name, Principal};\n",
            "use keelward_store::{Ledger, Store, audit::Filter};\n",
            "async fn case", stringify!($parameters), " -> Result<()> {\n", stringify!($($body)*), "\nOk(()) }\n",
            "```",
        )
    };
}

case! {
    /// A permit comes only from its rule.
    a_permit_cannot_be_minted(operation: Operation, state: Snapshot)
    compiles { let _permit: Permit<ReadAudit> = ReadAudit::permit(&operation, &state)?; }
    fails_with E0451 { let _permit: Permit<ReadAudit> = Permit { action: ReadAudit, operation }; }
}

case! {
    /// The action's own value opens nothing.
    the_store_needs_a_permit(store: &Store, permit: Permit<ReadAudit>)
    compiles { store.audit(&permit, &Filter::default(), 1).await?; }
    fails_with E0308 { store.audit(&ReadAudit, &Filter::default(), 1).await?; }
}

case! {
    /// Someone who may review access may not thereby read the audit log.
    a_permit_is_for_one_action(store: &Store, audit: Permit<ReadAudit>, review: Permit<ReviewAccess>)
    compiles { store.audit(&audit, &Filter::default(), 1).await?; }
    fails_with E0308 { store.audit(&review, &Filter::default(), 1).await?; }
}

case! {
    /// A permit to list tokens makes none.
    a_permit_to_read_does_not_write(store: &Store, token: Token, issue: Permit<IssueToken>, list: Permit<ListTokens>)
    compiles { store.insert_token(&issue, &token, "secret").await?; }
    fails_with E0308 { store.insert_token(&list, &token, "secret").await?; }
}

case! {
    /// What was judged is what is sent.
    a_permit_cannot_be_pointed_elsewhere(mut permit: Permit<ResourceRequest>, mut other: ApiRequest)
    compiles { other = permit.request.clone(); }
    fails_with E0594 { permit.request = other; }
}

case! {
    /// Nothing is sent until it is on record.
    a_decision_must_be_recorded(link: &Link, decision: Decision<ResourceRequest>, payload: Payload)
    compiles { link.forward(&decision.record().await?, None, payload).await?; }
    fails_with E0308 { link.forward(&decision, None, payload).await?; }
}

case! {
    /// A state that may have missed a revocation allows nothing.
    a_stale_state_gives_no_permit(operation: Operation)
    compiles { let _permit = ReadAudit::permit(&operation, &operation.authority().state()?)?; }
    fails_with E0308 { let _permit = ReadAudit::permit(&operation, &operation.authority().last_known())?; }
}

case! {
    /// Only the code that checks tokens says who someone is.
    a_caller_cannot_be_made_up(authenticator: &Authenticator, claims: CallerClaims)
    compiles { let _caller: Caller = authenticator.caller(claims); }
    fails_with E0624 { let _caller: Caller = Caller::new(claims); }
}

case! {
    /// Nobody becomes someone else after they were authenticated.
    a_caller_cannot_be_edited(mut caller: Caller, mut admin: Principal)
    compiles { admin = caller.principal.clone(); }
    fails_with E0594 { caller.principal = admin; }
}

case! {
    /// A job's rights go with the actor that the server gave it.
    a_job_cannot_be_impersonated(follower: SystemActor, authority: std::sync::Arc<Authority>)
    compiles { let _operation = follower.operation("follow"); }
    fails_with E0451 { let _operation = SystemActor { authority, job: SystemJob::PolicyFollower }.operation("follow"); }
}

case! {
    /// Each edit of the ledger has its rule.
    a_draft_does_not_open_its_tables(ledger: &Ledger, operation: Operation, who: Principal)
    compiles { ledger.change(&operation, |draft| draft.unlock(&who)).await?; }
    fails_with E0616 { ledger.change(&operation, |draft| Ok(draft.records.locks.remove(&who))).await?; }
}

case! {
    /// No secret is read by the name of its row.
    a_secret_needs_a_permit(store: &Store, permit: Permit<UseConnection>)
    compiles { let _value: Option<String> = store.connection_credential(&permit, "token").await?; }
    fails_with E0624 { let _value: Option<String> = store.secret("object/Connection/default/hook/token").await?; }
}

case! {
    /// The key to the clusters' credentials cannot be had once the store is shared.
    the_cluster_key_is_opened_only_at_the_start(starting: &mut Store, ledger: &Ledger)
    compiles { starting.cluster_key(None).await?; }
    fails_with E0596 { ledger.store().cluster_key(None).await?; }
}

case! {
    /// The projector's own client writes only for a task that is on record.
    writing_to_a_cluster_needs_a_permit(connection: &Connection, actor: SystemActor, permit: Permit<ProjectorWrite>)
    compiles { connection.writer(&permit, Account::Projector)?.delete("/api/v1/namespaces/shop").await?; }
    fails_with E0599 { connection.reader(&actor, Account::Projector).delete("/api/v1/namespaces/shop").await?; }
}

case! {
    /// Nobody builds a client of their own.
    the_tokens_of_a_cluster_stay_in_the_fleet(connection: &Connection)
    compiles { let _when = connection.generation(); }
    fails_with E0616 { let _when = connection.stored.credentials.gateway.expires_at; }
}
