//! The JSON lines between the half that holds the repository and the half that holds the credentials.
