//! The three kinds of object store: their settings, and how each signs in.

use std::{sync::Arc, time::Duration};

use object_store::{
    BackoffConfig, ClientOptions, ObjectStore, RetryConfig,
    aws::AmazonS3Builder,
    azure::{AzureConfigKey, MicrosoftAzureBuilder},
    gcp::GoogleCloudStorageBuilder,
};

use super::Bucket;
use crate::{
    connector::{Access, Connector, FileSystem, clean, http},
    data::{Error, Result},
    model::{Setting, Settings},
};

const BUCKET: Setting =
    Setting::new("bucket", "Bucket", "Its name alone, without s3:// or gs://").required().checked(check_name);
const ROOT: Setting = Setting::new("root", "Root folder", "A folder to keep within; all of it unless set")
    .checked(|path| clean(path).map(drop));
pub const ENDPOINT: Setting =
    Setting::new("endpoint", "Endpoint", "A URL, for a compatible store or an emulator")
        .checked(http::check_endpoint);
pub const AUTH: Setting = Setting::new("auth", "Method", "how to sign in");
const ANONYMOUS: (&str, &str) = ("anonymous", "No credentials, for data that is public");
/// Given no credentials, the clients would ask the machine for its own. Only this choice lets them.
pub const AMBIENT: (&str, &str) =
    ("ambient", "The cloud's usual environment variables, or else this machine's own identity");

pub const AWS_KEYS: [Setting; 3] = [
    Setting::new("access-key-id", "Access key ID", "Such as AKIA…")
        .required()
        .only_with("auth", &["keys"])
        .checked(check_header)
        .also(&["accessKey"]),
    Setting::new("secret-access-key", "Secret access key", "The key's secret")
        .required()
        .secret()
        .only_with("auth", &["keys"])
        .also(&["secretKey"]),
    Setting::new("session-token", "Session token", "Only for temporary keys")
        .secret()
        .only_with("auth", &["keys"])
        .checked(check_header),
];

pub const S3: Connector = Connector {
    kind: "s3",
    label: "Amazon S3",
    help: "A bucket in Amazon S3, or in a compatible store such as MinIO",
    destination: &[
        BUCKET,
        Setting::new("region", "Region", "Such as eu-west-1; us-east-1 unless set").checked(check_name),
        ENDPOINT,
        ROOT,
    ],
    authentication: (
        &[
            AUTH.among(&[("keys", "An access key and its secret"), ANONYMOUS, AMBIENT]),
            AWS_KEYS[0],
            AWS_KEYS[1],
            AWS_KEYS[2],
        ],
        "",
    ),
    access: Access::Files(s3),
};

pub const AZURE: Connector = Connector {
    kind: "azure-blob",
    label: "Azure Blob",
    help: "A container in Azure Blob Storage",
    destination: &[
        Setting::new("account", "Storage account", "Its name").required().checked(check_name),
        Setting::new("container", "Container", "Its name").required().checked(check_name),
        ENDPOINT,
        ROOT,
    ],
    authentication: (
        &[
            AUTH.among(&[
                ("key", "One of the storage account's access keys"),
                ("sas", "A shared access signature that can read and list"),
                ANONYMOUS,
                AMBIENT,
            ]),
            Setting::new("access-key", "Access key", "From the account's Access keys page")
                .required()
                .secret()
                .only_with("auth", &["key"]),
            Setting::new("sas-token", "SAS token", "Such as sv=…&sig=…")
                .required()
                .secret()
                .only_with("auth", &["sas"]),
        ],
        "",
    ),
    access: Access::Files(azure),
};

pub const GCS: Connector = Connector {
    kind: "gcs",
    label: "Google Cloud Storage",
    help: "A bucket in Google Cloud Storage",
    destination: &[BUCKET, ENDPOINT, ROOT],
    authentication: (
        &[
            AUTH.among(&[("service-account", "A service account's key"), ANONYMOUS, AMBIENT]),
            Setting::new("service-account-key", "Service account key", "The JSON text of the key file")
                .required()
                .secret()
                .only_with("auth", &["service-account"]),
        ],
        "",
    ),
    access: Access::Files(gcs),
};

/// These names become part of a host's name or of a URL.
pub fn check_name(name: &str) -> Result<(), String> {
    let is_plain = name.chars().all(|c| c.is_ascii_alphanumeric() || "-._$".contains(c));
    is_plain.then_some(()).ok_or_else(|| "write the name alone, with no `/` or spaces".into())
}

fn check_header(text: &str) -> Result<(), String> {
    text.chars()
        .all(|c| c.is_ascii_graphic())
        .then_some(())
        .ok_or_else(|| "it has no spaces or accents; copy it again".into())
}

/// Short, so that a fault shows within seconds. A long read does its own resuming.
fn retry() -> RetryConfig {
    let backoff = BackoffConfig { max_backoff: Duration::from_secs(1), ..BackoffConfig::default() };
    RetryConfig { backoff, max_retries: 4, retry_timeout: Duration::from_secs(3) }
}

/// The client's own timeout would cover a whole download, so each call sets one that suits it.
fn client(endpoint: &str) -> ClientOptions {
    ClientOptions::new()
        .with_timeout_disabled()
        .with_connect_timeout(http::CONNECT_WITHIN)
        .with_allow_http(endpoint.starts_with("http://"))
}

fn bucket(
    store: object_store::Result<impl ObjectStore>,
    endpoint: &str,
    name: String,
    settings: &Settings,
) -> Result<Arc<dyn FileSystem>> {
    // The client's own message can quote the credentials.
    let store = store.map_err(|_| {
        Error::definition("the credentials are not in the form that this method needs")
            .hint("copy them again, whole")
    })?;
    let root = clean(settings.get(ROOT.key).unwrap_or_default()).map_err(Error::definition)?;
    Ok(Arc::new(Bucket::new(Arc::new(store), root, http::host(endpoint), name)?))
}

fn s3(settings: &Settings) -> Result<Arc<dyn FileSystem>> {
    let get = |key| settings.get(key).unwrap_or_default();
    let mut builder = match get("auth") {
        "anonymous" => AmazonS3Builder::new().with_skip_signature(true),
        "ambient" => AmazonS3Builder::from_env(),
        _ => AmazonS3Builder::new()
            .with_access_key_id(get("access-key-id"))
            .with_secret_access_key(get("secret-access-key")),
    };
    builder = settings.get("session-token").into_iter().fold(builder, AmazonS3Builder::with_token);
    builder = settings.get("region").into_iter().fold(builder, AmazonS3Builder::with_region);
    builder = settings.get("endpoint").into_iter().fold(builder, AmazonS3Builder::with_endpoint);
    let usual = format!("https://s3.{}.amazonaws.com", settings.get("region").unwrap_or("us-east-1"));
    let endpoint = settings.get("endpoint").unwrap_or(&usual);
    // Not every compatible store deletes in bulk.
    let builder = builder
        .with_bucket_name(get("bucket"))
        .with_retry(retry())
        .with_client_options(client(endpoint))
        .with_disable_bulk_delete(true);
    bucket(builder.build(), endpoint, format!("bucket `{}`", get("bucket")), settings)
}

fn azure(settings: &Settings) -> Result<Arc<dyn FileSystem>> {
    let get = |key| settings.get(key).unwrap_or_default();
    let builder = match get("auth") {
        "anonymous" => MicrosoftAzureBuilder::new().with_skip_signature(true),
        "ambient" => MicrosoftAzureBuilder::from_env(),
        "sas" => MicrosoftAzureBuilder::new()
            .with_config(AzureConfigKey::SasKey, get("sas-token").rsplit('?').next().unwrap_or_default()),
        _ => MicrosoftAzureBuilder::new().with_access_key(get("access-key")),
    };
    let usual = format!("https://{}.blob.core.windows.net", get("account"));
    let endpoint = settings.get("endpoint").unwrap_or(&usual);
    let builder = builder
        .with_account(get("account"))
        .with_container_name(get("container"))
        .with_endpoint(endpoint.into());
    bucket(
        builder.with_retry(retry()).with_client_options(client(endpoint)).build(),
        endpoint,
        format!("container `{}`", get("container")),
        settings,
    )
}

fn gcs(settings: &Settings) -> Result<Arc<dyn FileSystem>> {
    let get = |key| settings.get(key).unwrap_or_default();
    let builder = match get("auth") {
        // With a token, even an empty one, gcloud's own credentials are not opened.
        "anonymous" => GoogleCloudStorageBuilder::new().with_bearer_token("").with_skip_signature(true),
        "ambient" => GoogleCloudStorageBuilder::from_env(),
        _ => GoogleCloudStorageBuilder::new().with_service_account_key(get("service-account-key")),
    };
    let endpoint = settings.get("endpoint").unwrap_or("https://storage.googleapis.com");
    let builder = builder
        .with_bucket_name(get("bucket"))
        .with_base_url(endpoint.trim_end_matches('/'))
        .with_disable_bulk_delete(true);
    bucket(
        builder.with_retry(retry()).with_client_options(client(endpoint)).build(),
        endpoint,
        format!("bucket `{}`", get("bucket")),
        settings,
    )
}
