//! Automation's work that must outlive a process. Each task is in one queue, at a time.

use jiff::Timestamp;
use keelward_authority::AutomationActor;
use serde::{Serialize, de::DeserializeOwned};
use sqlx::{query, query_as};

use crate::{database::Pools, error::Result, store::Store};

/// Every queue. The names are a stored format.
#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::Display)]
pub enum Queue {
    /// Playbook runs that wait for approval, or are running.
    #[strum(to_string = "runs/open")]
    OpenRuns,
    /// Playbook runs that have ended.
    #[strum(to_string = "runs/over")]
    FinishedRuns,
    /// Notifications that are still to be sent, each at the time of its next attempt.
    #[strum(to_string = "deliveries/due")]
    DueDeliveries,
    /// Notifications that were sent or given up, kept so that none is sent twice.
    #[strum(to_string = "deliveries/done")]
    FinishedDeliveries,
    /// Collectors that may have items in the catalogue.
    #[strum(to_string = "collectors")]
    Collectors,
}

/// A task as it was read. It can be replaced only while it is still that.
#[derive(Debug, Clone)]
pub struct Task<T> {
    /// No other task has it, in any queue.
    pub name: String,
    /// What [`Tasks::save`] will write.
    pub value: T,
    read_as: String,
}

/// The table of tasks.
pub struct Tasks<'a>(&'a Pools);

impl Store {
    /// The tasks, which are automation's alone.
    pub fn tasks(&self, _: &AutomationActor) -> Tasks<'_> {
        Tasks(&self.pools)
    }
}

fn parse<T: DeserializeOwned>(rows: Vec<(String, String)>) -> Result<Vec<Task<T>>> {
    rows.into_iter().map(|(name, read_as)| Ok(Task { name, value: serde_json::from_str(&read_as)?, read_as })).collect()
}

impl Tasks<'_> {
    /// Adds a task. It returns `None` if there is one of that name already.
    pub async fn add<T: Serialize>(
        &self,
        name: &str,
        queue: Queue,
        at: Timestamp,
        value: T,
    ) -> Result<Option<Task<T>>> {
        let body = serde_json::to_string(&value)?;
        let inserted = query("INSERT INTO tasks VALUES ($1, $2, $3, $4) ON CONFLICT DO NOTHING")
            .bind(name)
            .bind(queue.to_string())
            .bind(at.as_millisecond())
            .bind(&body)
            .execute(&self.0.writes)
            .await?;
        if inserted.rows_affected() == 0 {
            return Ok(None);
        }
        Ok(Some(Task { name: name.into(), value, read_as: body }))
    }

    /// Stores the task's value. It returns false if someone else has changed the task since it was read.
    pub async fn save<T: Serialize>(&self, task: &mut Task<T>, queue: Queue, at: Timestamp) -> Result<bool> {
        let body = serde_json::to_string(&task.value)?;
        let updated = query("UPDATE tasks SET queue = $1, time = $2, body = $3 WHERE name = $4 AND body = $5")
            .bind(queue.to_string())
            .bind(at.as_millisecond())
            .bind(&body)
            .bind(&task.name)
            .bind(&task.read_as)
            .execute(&self.0.writes)
            .await?;
        if updated.rows_affected() == 0 {
            return Ok(false);
        }
        task.read_as = body;
        Ok(true)
    }

    /// The task of this name.
    pub async fn get<T: DeserializeOwned>(&self, name: &str) -> Result<Option<Task<T>>> {
        let select = query_as("SELECT name, body FROM tasks WHERE name = $1").bind(name);
        Ok(parse(select.fetch_all(&self.0.reads).await?)?.pop())
    }

    /// The tasks of a queue from before a time, latest first.
    pub async fn list<T: DeserializeOwned>(&self, queue: Queue, before: Timestamp, limit: i64) -> Result<Vec<Task<T>>> {
        let select =
            query_as("SELECT name, body FROM tasks WHERE queue = $1 AND time < $2 ORDER BY time DESC LIMIT $3");
        parse(select.bind(queue.to_string()).bind(before.as_millisecond()).bind(limit).fetch_all(&self.0.reads).await?)
    }

    /// Removes the task of this name.
    pub async fn remove(&self, name: &str) -> Result<()> {
        query("DELETE FROM tasks WHERE name = $1").bind(name).execute(&self.0.writes).await?;
        Ok(())
    }

    /// Removes the tasks of a queue from before a time.
    pub async fn remove_before(&self, queue: Queue, time: Timestamp) -> Result<()> {
        let delete = query("DELETE FROM tasks WHERE queue = $1 AND time < $2");
        delete.bind(queue.to_string()).bind(time.as_millisecond()).execute(&self.0.writes).await?;
        Ok(())
    }
}
