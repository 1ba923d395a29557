use skillway_sdk::Client;

#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let client = Client::from_env()?;
    let greeting: String = client.call("greet", &serde_json::json!({"name": "Ada"})).await?;
    println!("{greeting}");
    Ok(())
}
