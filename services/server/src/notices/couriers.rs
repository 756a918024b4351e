//! Handing one notice to an SMTP server or to a webhook.

use std::time::Duration;

use anyhow::{Context as _, Result, ensure};
use lettre::message::Mailbox;
use lettre::message::header::ContentType;
use lettre::{Message, SmtpTransport, Transport};
use sledger_daemon::config;
use sledger_events::Notice;
use sledger_query::RaisedNotice;
use sledger_reports::budgets::{email_text, subject, webhook_body};
use ureq::http::Uri;
use ureq::http::header::AUTHORIZATION;
use ureq::tls::{RootCerts, TlsConfig, TlsProvider};

const PATIENCE: Duration = Duration::from_secs(15);

#[derive(Clone, Debug, thiserror::Error)]
pub enum Failure {
    /// No other message would get through either.
    #[error("{0}")]
    Unreachable(String),
    #[error("{0}")]
    Refused(String),
    /// Trying again cannot help.
    #[error("{0}")]
    Hopeless(String),
}

pub struct Couriers {
    smtp: Option<(SmtpTransport, Mailbox)>,
    webhook: Option<(ureq::Agent, config::Webhook)>,
}

impl Couriers {
    /// `None` if no notices are to be sent. No message quotes a URL, which may hold a secret.
    pub fn new(settings: &config::Notices) -> Result<Option<Self>> {
        let smtp = settings.smtp.as_ref().map(|smtp| {
            let transport = SmtpTransport::from_url(smtp.url.expose()).ok();
            let transport = transport.context("notices.smtp.url must be such as smtp://HOST:25, smtps://HOST or smtp://HOST?tls=required")?;
            let mailbox = |text: &String| text.parse::<Mailbox>().with_context(|| format!("notices.smtp: {text:?} is not an email address"));
            smtp.to.iter().try_for_each(|to| mailbox(to).map(drop))?;
            anyhow::Ok((transport.timeout(Some(PATIENCE)).build(), mailbox(&smtp.from)?))
        });
        let webhook = settings.webhook.as_ref().map(|webhook| {
            let is_http = |url: Uri| matches!(url.scheme_str(), Some("http" | "https"));
            ensure!(
                webhook.url.expose().parse().is_ok_and(is_http),
                "notices.webhook.url must begin with https:// or http://"
            );
            let tls = TlsConfig::builder()
                .provider(TlsProvider::NativeTls)
                .root_certs(RootCerts::PlatformVerifier);
            let agent = ureq::Agent::config_builder()
                .tls_config(tls.build())
                .timeout_global(Some(PATIENCE))
                .http_status_as_error(false)
                .max_redirects(0);
            Ok((agent.build().new_agent(), webhook.clone()))
        });
        let couriers = Self { smtp: smtp.transpose()?, webhook: webhook.transpose()? };
        Ok((couriers.smtp.is_some() || couriers.webhook.is_some()).then_some(couriers))
    }

    pub fn deliver(&self, raised: &RaisedNotice, destination: &str) -> Result<(), Failure> {
        if destination == Notice::WEBHOOK {
            self.post(raised)
        } else {
            self.mail(raised, destination)
        }
    }

    fn mail(&self, raised: &RaisedNotice, to: &str) -> Result<(), Failure> {
        let (transport, from) = self.smtp.as_ref().ok_or_else(|| switched_off("smtp"))?;
        let message = Message::builder()
            .from(from.clone())
            .to(to.parse().map_err(|_| Failure::Hopeless("it is not an email address".into()))?)
            .message_id(Some(format!("<{}@{}>", raised.notice.id, from.email.domain())))
            .subject(subject(&raised.notice))
            .header(ContentType::TEXT_PLAIN)
            .body(email_text(raised))
            .map_err(|error| Failure::Hopeless(error.to_string()))?;
        transport.send(&message).map(drop).map_err(|error| match error.status() {
            Some(_) => Failure::Refused(error.to_string()),
            None => Failure::Unreachable(error.to_string()),
        })
    }

    fn post(&self, raised: &RaisedNotice) -> Result<(), Failure> {
        let (agent, webhook) = self.webhook.as_ref().ok_or_else(|| switched_off("webhook"))?;
        let mut request =
            agent.post(webhook.url.expose()).header("Idempotency-Key", &raised.notice.id);
        if let Some(token) = &webhook.token {
            request = request.header(AUTHORIZATION, format!("Bearer {}", token.expose()));
        }
        match request.send_json(webhook_body(raised)).map(|answer| answer.status()) {
            Ok(status) if status.is_success() => Ok(()),
            Ok(status) => Err(Failure::Refused(format!("it answered {status}"))),
            Err(error) => Err(Failure::Unreachable(
                error.to_string().replace(webhook.url.expose(), "its URL"),
            )),
        }
    }
}

fn switched_off(table: &str) -> Failure {
    Failure::Unreachable(format!("the configuration no longer has [notices.{table}]"))
}
