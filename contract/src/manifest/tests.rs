use super::*;

fn manifest(text: &str) -> Result<(Contract, Option<String>), FileError> {
    let mut document = Document::from_yaml(Path::new("skill.yaml"), text, 1)?;
    let run = document.take("run")?;
    Ok((document.contract()?, run))
}

fn mistake(text: &str) -> String {
    manifest(text).unwrap_err().to_string()
}

#[test]
fn a_mistake_has_its_file_line_and_nearest_key() {
    assert_eq!(
        mistake("run: a.py\nname: a\n\ndescripton: x\n"),
        "skill.yaml:4: unknown key `descripton`; the nearest valid key is `description`"
    );
    assert_eq!(mistake("name: a\nrnu: a.py\n"), "skill.yaml:2: unknown key `rnu`; the nearest valid key is `run`");
    assert_eq!(
        mistake("name: a\nretry:\n  max_attempts: 2\n  backof: 1s\n"),
        "skill.yaml:4: unknown key `backof`; the nearest valid key is `backoff`"
    );
    for (text, start) in [
        ("name: a\nrun: b\ninput_schema:\n  properties:\n    id:\n      type: strng\n", "skill.yaml:6: input_schema/"),
        ("name: a\ntimeout: soon\ntags: []\n", "skill.yaml:2: \"soon\" is not a duration"),
        ("name: a\nversion: 1.0\n", "skill.yaml:2: \"1.0\" is not a semantic version"),
        ("name: a\nname: b\n", "skill.yaml:2: "),
        ("name: a\nrun: {a: 1}\n", "skill.yaml:2: run: "),
        ("", "skill.yaml:1: expected keys"),
    ] {
        assert!(mistake(text).starts_with(start), "{}", mistake(text));
    }
}

#[test]
fn a_schema_keeps_its_order_digits_and_words() {
    let (contract, run) = manifest(
        "name: a\r\ndescription:\r\ninput_schema:\r\n  properties:\r\n    on: {enum: [no, 007, 1.50, 123456789012345678901234567890]}\r\n    404: &x {type: string}\r\n    b: *x\r\nrun: a.py\r\n",
    )
    .unwrap();
    assert_eq!(run.as_deref(), Some("a.py"));
    assert_eq!(
        contract.input_schema.unwrap().as_str(),
        r#"{"properties":{"on":{"enum":["no","007",1.50,123456789012345678901234567890]},"404":{"type":"string"},"b":{"type":"string"}}}"#
    );
}

#[test]
fn a_catalogue_reads_the_same_however_it_was_saved() {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("skills.jsonl");
    let text = "{\"name\":\"查询\"}\r\n\r\n{\"name\":\"b\",\"tgas\":[]}\r\n";
    let utf16: Vec<u8> = format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    for bytes in [text.as_bytes().to_vec(), format!("\u{feff}{text}").into_bytes(), utf16] {
        fs::write(&file, bytes).unwrap();
        let lines = read_catalogue(&file).unwrap();
        assert_eq!(lines[0], Ok(Contract::named("查询")));
        assert_eq!(lines[1].as_ref().unwrap_err().line, Some(3));
    }
    fs::write(&file, b"{\"name\":\"a\"}\n{\"name\":\"caf\xe9\"}").unwrap();
    assert_eq!(read_catalogue(&file).unwrap_err().line, Some(2));
}
