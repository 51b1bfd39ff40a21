//! The regions that make up a request, and the hooks that are shown them.

use tenter_engine::{Definition, Event, Region, RegionsPoint, rewrite_label};

use super::{Halt, Session, feedback};
use crate::Message;
use crate::ask_user::ASK_USER;
use crate::message::transcript;

impl Session {
    /// Every region but the conversation, as hooks have left it.
    pub(super) fn regions(&self) -> Vec<Region> {
        let system = Region::new(Region::SYSTEM, &self.stage().prompt);
        let configured = [system].into_iter().chain(self.agent.0.plan.regions.iter().cloned());
        let current = |mut region: Region| {
            if let Some(changed) = self.state.regions.get(&region.name) {
                (region.text, region.rewritten_by) =
                    (changed.text.clone(), changed.rewritten_by.clone());
            }
            region
        };
        configured.map(current).collect()
    }

    /// Those regions as one system prompt.
    pub(super) fn system_prompt(&self) -> String {
        let rendered =
            self.regions().into_iter().filter(|region| !region.text.is_empty()).map(|region| {
                let text = rewrite_label(&region.rewritten_by, "this text") + &region.text;
                match &*region.name {
                    Region::SYSTEM => text,
                    name => format!("<{name}>\n{}\n</{name}>", text.trim_end()),
                }
            });
        rendered.collect::<Vec<_>>().join("\n\n")
    }

    pub(super) fn tools(&self) -> Vec<Definition> {
        let run = self.run();
        run.offer(|name| self.stage().has_tool(name) && (name != ASK_USER || run.can_ask()))
    }

    /// Shows `regions` and the conversation, with a reply that is not stored yet, to the hooks at
    /// `point`. Gives the regions that they replaced, and their feedback if they want a retry.
    pub(super) async fn show_regions(
        &self,
        point: RegionsPoint,
        regions: Vec<Region>,
        unstored: Option<&Message>,
    ) -> Result<(Vec<Region>, Option<String>), Halt> {
        if !self.run().listens(point.into()) {
            return Ok((Vec::new(), None));
        }
        let mut shown = regions.clone();
        shown.push(Region::new(
            Region::CONVERSATION,
            transcript(self.state.history.iter().chain(unstored)),
        ));
        let reviewed = self.unless_cancelled(self.run().review_regions(point, shown)).await?;
        let changed = reviewed.value.into_iter().zip(regions).filter(|(new, old)| new != old);
        Ok((changed.map(|(new, _)| new).collect(), feedback(reviewed.stop)?))
    }

    /// The same for the regions as they stand, whose changes last.
    pub(super) async fn revise_regions(
        &mut self,
        point: RegionsPoint,
        unstored: Option<&Message>,
    ) -> Result<Option<String>, Halt> {
        let (regions, feedback) = self.show_regions(point, self.regions(), unstored).await?;
        if !regions.is_empty() {
            self.record(vec![Event::RegionsChanged { regions }]);
        }
        Ok(feedback)
    }
}
