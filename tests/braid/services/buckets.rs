//! S3 and Google Cloud Storage against MinIO, and Azure Blob against Azurite.

use std::{
    io::{self, Read},
    net::{Shutdown, TcpListener, TcpStream},
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering},
    },
    thread,
};

use braid::{
    connector::{Entry, FileSystem},
    model::file,
    workspace::Workspace,
};

use super::{unique, variable};
use crate::{
    scratch::{Scratch, TWO_FEEDS},
    story::{self, Studio},
};

pub fn s3(scratch: &Scratch) -> String {
    format!(
        "kind = 's3', bucket = 'private', endpoint = '{}', root = '{}', access-key-id = 'tester', secret-access-key = 'tester-secret'",
        variable("S3"),
        unique(scratch)
    )
}

fn azure(scratch: &Scratch) -> String {
    format!(
        "kind = 'azure-blob', account = 'tester', container = 'private', endpoint = '{}', root = '{}', access-key = '{}'",
        variable("AZURE"),
        unique(scratch),
        variable("AZURE_KEY")
    )
}

fn gcs(scratch: &Scratch) -> String {
    format!(
        "kind = 'gcs', bucket = 'open', endpoint = '{}', root = '{}', auth = 'anonymous'",
        variable("S3"),
        unique(scratch)
    )
}

fn pipeline(system: &str) -> String {
    TWO_FEEDS.replace(r#"kind = "folder", root = ".""#, system)
}

pub fn connect(scratch: &Scratch, system: &str) -> Arc<dyn FileSystem> {
    Workspace::at(scratch.path())
        .unwrap()
        .connect(&file::parse(&pipeline(system)).unwrap().systems["Files"])
        .unwrap()
}

pub fn upload(scratch: &Scratch, files: &dyn FileSystem, path: &str, content: &str) {
    files
        .upload(
            &scratch.write("upload", content).path().join("upload"),
            path,
            braid::connector::Overwrite::Never,
        )
        .unwrap();
}

#[test]
#[ignore = "needs services"]
fn each_kind_lists_loads_and_takes_uploads() {
    for system in [s3, azure, gcs] {
        let scratch = Scratch::new();
        let (system, odd) = (system(&scratch), "A/2026 Q1/50% off & més#1.csv");
        let files = connect(&scratch, &system);
        scratch.apply(&pipeline(&system));
        assert!(scratch.expect(0, &["run", "A"]).err.contains("there are no files"));
        files.create_folder("A/empty").unwrap();
        upload(&scratch, &*files, odd, "key,x,n\na,b,1\n");
        upload(&scratch, &*files, "A/.hidden/1.csv", "key,x,n\nhidden,b,1\n");
        upload(&scratch, &*files, "AB/1.csv", "key,x,n\nbeside,b,1\n");
        assert!(
            files
                .upload(&scratch.path().join("upload"), odd, braid::connector::Overwrite::Never)
                .unwrap_err()
                .message
                .contains("is there already")
        );
        assert_eq!(
            files.browse("A").unwrap(),
            ["A/2026 Q1", "A/empty"].map(|path| Entry::Folder(path.into())),
            "{system}"
        );
        assert_eq!([scratch.run(0, &["A"]), scratch.run(0, &["A"])], [[1, 1, 0, 0], [0; 4]]);
        assert_eq!(scratch.rows("T", &[]), "a,b,1");
    }
}

#[test]
#[ignore = "needs services"]
fn loaded_objects_are_archived_and_can_be_reprocessed() {
    for system in [s3, azure] {
        let scratch = Scratch::new();
        let (system, files) = (system(&scratch), connect(&scratch, &system(&scratch)));
        scratch.apply(&pipeline(&system).replace(r#"path = "A","#, r#"path = "A", archive = "done","#));
        for day in ["mon", "tue"] {
            upload(&scratch, &*files, "A/daily.csv", &format!("key,x,n\na,{day},1\n"));
            assert_eq!(scratch.run(0, &["A"]), [1, 1, 0, 0]);
        }
        assert_eq!(
            files.walk("").unwrap().iter().map(|file| file.path.as_str()).collect::<Vec<_>>(),
            ["done/daily.csv", "done/daily_2.csv"]
        );
        assert_eq!(
            (scratch.run(0, &["A", "--reprocess"]), scratch.rows("T", &[])),
            ([2, 2, 0, 0], "a,tue,1".into())
        );
    }
}

#[test]
#[ignore = "needs services"]
fn each_fault_has_its_own_message() {
    let scratch = Scratch::new();
    let (s3, azure) = (s3(&scratch), azure(&scratch));
    let faults = [
        (s3.replace("tester-secret", "wrong"), "the secret doesn't go with the access key"),
        (s3.replace("'tester'", "'nobody'"), "the access key is not known"),
        (s3.replace("private", "missing"), "has no bucket `missing`"),
        (s3.replace(&variable("S3"), "http://127.0.0.1:1"), "connecting to 127.0.0.1:1 failed"),
        (s3.replace("http:", "https:"), "the TLS handshake"),
        (azure.replace(&variable("AZURE_KEY"), "d3Jvbmc="), "signing in failed"),
        (azure.replace("private", "missing"), "has no container `missing`"),
        (gcs(&scratch).replace("open", "private"), "permission was refused to list"),
    ];
    for (system, words) in faults {
        scratch.apply(&pipeline(&system));
        scratch.refuses(&["check", "--connect"], words);
        scratch.refuses(&["run", "A"], words);
    }
}

/// Passes connections on to MinIO, and drops each after `bytes` of replies. Also gives how many it has dropped.
fn flaky_proxy(bytes: u64) -> (String, Arc<AtomicUsize>) {
    let (listener, drops) = (TcpListener::bind("127.0.0.1:0").unwrap(), Arc::new(AtomicUsize::new(0)));
    let (address, counted) = (format!("http://{}", listener.local_addr().unwrap()), drops.clone());
    thread::spawn(move || {
        for client in listener.incoming().flatten() {
            let (server, counted) =
                (TcpStream::connect(variable("S3").replace("http://", "")).unwrap(), counted.clone());
            let (mut requests, mut onward) = (client.try_clone().unwrap(), server.try_clone().unwrap());
            thread::spawn(move || io::copy(&mut requests, &mut onward));
            thread::spawn(move || {
                let is_cut =
                    io::copy(&mut server.take(bytes), &mut &client).is_ok_and(|passed| passed == bytes);
                // One connection stalls in place of dropping, for longer than the test takes.
                if counted.fetch_add(is_cut.into(), Ordering::Relaxed) == 3 && is_cut {
                    thread::sleep(std::time::Duration::from_secs(600));
                }
                client.shutdown(Shutdown::Both)
            });
        }
    });
    (address, drops)
}

#[test]
#[ignore = "needs services"]
fn a_large_object_resumes_after_dropped_and_stalled_connections_and_is_read_in_one_version() {
    let (scratch, (proxy, drops)) = (Scratch::new(), flaky_proxy(700_000));
    let (files, padding) = (connect(&scratch, &s3(&scratch)), "x".repeat(900));
    let rows = |n| {
        format!("key,x,n\n{}", (0..20_000).map(|key| format!("{key},{padding},{n}\n")).collect::<String>())
    };
    upload(&scratch, &*files, "A/big.csv", &rows(1));
    scratch.apply(&pipeline(&s3(&scratch).replace(&variable("S3"), &proxy)));
    assert_eq!(scratch.run(0, &["A"]), [20_000, 20_000, 0, 0]);
    assert_eq!(scratch.ok(&["query", "T", "--count", "--filter", "n == 1 && length(x) == 900"]), "20000\n");
    assert!(drops.load(Ordering::Relaxed) > 20);

    let listed = files.walk("A").unwrap().remove(0);
    let mut content = files.open(&listed).unwrap();
    content.read_exact(&mut [0; 100]).unwrap();
    files.move_file(&listed, "old.csv").unwrap();
    upload(&scratch, &*files, "A/big.csv", &rows(2));
    assert!(
        io::copy(&mut content, &mut io::sink())
            .unwrap_err()
            .to_string()
            .contains("changed while it was read")
    );
}

#[test]
#[ignore = "needs services"]
fn the_story_with_one_file_in_s3_and_one_in_azure() {
    let add_s3 = |studio: &mut Studio, scratch: &Scratch| {
        studio
            .press("\r", "Add Data Source")
            .press("j\r", "Bucket")
            .press(&format!("Lake\t\tprivate\t\t{}\t{}\r", variable("S3"), unique(scratch)), "Access key ID");
        studio
            .press("\ttester\twrong", "•••••")
            .press("\r", "(hidden)")
            .press("\r", "the secret doesn't go with the access key");
        studio
            .press("b", "The key's secret")
            .press("^Utester-secret^S", "The test passed")
            .press("\r", "Choose type");
    };
    let add_azure = |studio: &mut Studio, scratch: &Scratch| {
        studio.press("a", "Add Data Source").press("jj\r", "Storage account").press(
            &format!("Blobs\t\ttester\tprivate\t{}\t{}\r", variable("AZURE"), unique(scratch)),
            "Access key",
        );
        studio.press(&format!("\t{}^S", variable("AZURE_KEY")), "The test passed").press("\r", "Choose type");
    };
    story::tell_the_story((100, 30), [&add_s3, &add_azure], "p", story::PROJECTIONS);
}

#[test]
#[ignore = "needs services"]
fn each_kind_holds_documents_and_takes_what_is_extracted() {
    for system in [s3, azure, gcs] {
        let scratch = Scratch::new();
        let system = system(&scratch);
        let files = connect(&scratch, &system);
        scratch.apply(&format!(
            "system.Files = {{ {system} }}
            storage.system = 'Files'
            collection.Docs = {{ system = 'Files', path = '.', extractor = 'X' }}
            entity.T.fields.total = 'decimal'
            extractor.X = {{ root-url = 'out', entities.T.rules.total.after = 'Total due' }}"
        ));
        let invoice = include_bytes!("../../../demo/contacts/inbox/invoices/INV-1001.pdf");
        files
            .upload(
                &scratch.write("upload", invoice).path().join("upload"),
                "a.pdf",
                braid::connector::Overwrite::Never,
            )
            .unwrap();
        assert_eq!([scratch.run(0, &["Docs"])[1], scratch.run(0, &["Docs"])[0]], [1, 0]);
        let written = files.walk("out/T/entities").unwrap();
        assert_eq!(
            io::read_to_string(files.open(&written[0]).unwrap()).unwrap(),
            "id,total\nDocs/a.pdf#000000001,1360.00\n"
        );
    }
}
