//! Work that must outlive a process: playbook runs, deliveries, and schedules. Each task is in a queue, at a time.

use jiff::Timestamp;
use serde::{Serialize, de::DeserializeOwned};
use sqlx::{query, query_as};

use crate::{Result, Store};

/// A task as it was read. It can be replaced only while it is still that.
#[derive(Debug, Clone)]
pub struct Task<T> {
    pub name: String,
    pub value: T,
    read_as: String,
}

fn parse<T: DeserializeOwned>(rows: Vec<(String, String)>) -> Result<Vec<Task<T>>> {
    rows.into_iter().map(|(name, read_as)| Ok(Task { name, value: serde_json::from_str(&read_as)?, read_as })).collect()
}

impl Store {
    /// `None` if there is a task of that name, in whichever queue.
    pub async fn add_task<T: Serialize>(
        &self,
        name: &str,
        queue: &str,
        at: Timestamp,
        value: T,
    ) -> Result<Option<Task<T>>> {
        let read_as = serde_json::to_string(&value)?;
        let insert = query("INSERT INTO tasks VALUES ($1, $2, $3, $4) ON CONFLICT DO NOTHING").bind(name).bind(queue);
        let added = insert.bind(at.as_millisecond()).bind(&read_as).execute(&self.pool).await?.rows_affected() == 1;
        Ok(added.then(|| Task { name: name.into(), value, read_as }))
    }

    /// Stores the task's value. False if someone else has changed the task since it was read.
    pub async fn save_task<T: Serialize>(&self, task: &mut Task<T>, queue: &str, at: Timestamp) -> Result<bool> {
        let body = serde_json::to_string(&task.value)?;
        let update = query("UPDATE tasks SET queue = $1, time = $2, body = $3 WHERE name = $4 AND body = $5");
        let update = update.bind(queue).bind(at.as_millisecond()).bind(&body).bind(&task.name).bind(&task.read_as);
        let saved = update.execute(&self.pool).await?.rows_affected() == 1;
        if saved {
            task.read_as = body;
        }
        Ok(saved)
    }

    pub async fn task<T: DeserializeOwned>(&self, name: &str) -> Result<Option<Task<T>>> {
        Ok(parse(query_as("SELECT name, body FROM tasks WHERE name = $1").bind(name).fetch_all(&self.pool).await?)?
            .pop())
    }

    /// The tasks of a queue from before a time, latest first.
    pub async fn tasks<T: DeserializeOwned>(&self, queue: &str, before: Timestamp, limit: i64) -> Result<Vec<Task<T>>> {
        let select =
            query_as("SELECT name, body FROM tasks WHERE queue = $1 AND time < $2 ORDER BY time DESC LIMIT $3");
        parse(select.bind(queue).bind(before.as_millisecond()).bind(limit).fetch_all(&self.pool).await?)
    }

    pub async fn remove_task(&self, name: &str) -> Result<()> {
        query("DELETE FROM tasks WHERE name = $1").bind(name).execute(&self.pool).await?;
        Ok(())
    }

    pub async fn remove_tasks_before(&self, queue: &str, time: Timestamp) -> Result<()> {
        query("DELETE FROM tasks WHERE queue = $1 AND time < $2")
            .bind(queue)
            .bind(time.as_millisecond())
            .execute(&self.pool)
            .await?;
        Ok(())
    }
}
