//! The server over real HTTP and a real Postgres. Each test has a database of its own.
#![cfg(test)]

mod attempts;
mod catalog;
mod database;
mod documents;
mod intake;
mod investigation;
mod memory;
mod noise;
mod passkeys;
mod people;
mod receipts;
mod routes;
mod support;
mod tools;
mod updates;
