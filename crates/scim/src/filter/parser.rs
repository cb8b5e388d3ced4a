//! The grammar of filters and paths, from section 3.4.2.2 of RFC 7644.
//!
//! Microsoft Entra ID needs two additions: a value may have no quotes, and a path with brackets may be compared, as in
//! `emails[type eq "work"].value eq "a@example.com"`.

use super::{Filter, Operator, Path};
use crate::{Error, Result};

const MAX_BYTES: usize = 4096;
const MAX_DEPTH: usize = 16;

impl Filter {
    pub fn parse(text: &str) -> Result<Self> {
        let mut parser = Parser::new(text)?;
        let filter = parser.disjunction()?;
        parser.expect_end()?;
        Ok(filter)
    }
}

impl Path {
    pub fn parse(text: &str) -> Result<Self> {
        let parse = || -> Result<Self> {
            let mut parser = Parser::new(text)?;
            let path = parser.path()?;
            parser.expect_end()?;
            Ok(path)
        };
        parse().map_err(|error| Error::invalid_path(error.detail))
    }
}

struct Parser<'a> {
    rest: &'a str,
    depth: usize,
}

impl<'a> Parser<'a> {
    fn new(text: &'a str) -> Result<Self> {
        if text.len() > MAX_BYTES {
            return Err(Error::invalid_filter(format!("a filter or a path is longer than {MAX_BYTES} bytes")));
        }
        Ok(Self { rest: text, depth: 0 })
    }

    fn disjunction(&mut self) -> Result<Filter> {
        let mut filters = vec![self.conjunction()?];
        while self.take_keyword("or") {
            filters.push(self.conjunction()?);
        }
        Ok(if filters.len() == 1 { filters.remove(0) } else { Filter::Or(filters) })
    }

    fn conjunction(&mut self) -> Result<Filter> {
        let mut filters = vec![self.term()?];
        while self.take_keyword("and") {
            filters.push(self.term()?);
        }
        Ok(if filters.len() == 1 { filters.remove(0) } else { Filter::And(filters) })
    }

    fn term(&mut self) -> Result<Filter> {
        if self.take_keyword("not") {
            self.expect_symbol('(')?;
            return Ok(Filter::Not(Box::new(self.nested_until(')')?)));
        }
        if self.take_symbol('(') {
            return self.nested_until(')');
        }

        let path = self.path()?;
        if self.take_keyword("pr") {
            return Ok(Filter::Present(path));
        }
        if self.take_keyword("ne") {
            return Ok(Filter::Not(Box::new(self.comparison(path, Operator::Equal)?)));
        }
        if let Some(operator) = self.take_operator() {
            return self.comparison(path, operator);
        }
        if path.filter.is_some() && path.sub_attribute.is_none() {
            return Ok(Filter::Present(path));
        }
        Err(self.expected("an operator such as `eq`"))
    }

    /// All recursion passes through here, so the limit on depth protects the stack.
    fn nested_until(&mut self, closing: char) -> Result<Filter> {
        if self.depth == MAX_DEPTH {
            return Err(Error::invalid_filter(format!("a filter is nested more than {MAX_DEPTH} deep")));
        }
        self.depth += 1;
        let filter = self.disjunction()?;
        self.depth -= 1;
        self.expect_symbol(closing)?;
        Ok(filter)
    }

    fn path(&mut self) -> Result<Path> {
        let mut path = Path::dotted(self.expect_word("an attribute")?);
        if path.sub_attribute.is_none() && self.take_symbol('[') {
            path.filter = Some(Box::new(self.nested_until(']')?));
            if self.take_symbol('.') {
                path.sub_attribute = Some(self.expect_word("a sub-attribute")?.to_ascii_lowercase());
            }
        }
        Ok(path)
    }

    fn comparison(&mut self, path: Path, operator: Operator) -> Result<Filter> {
        if matches!(operator, Operator::Equal) && self.take_keyword("null") {
            return Ok(Filter::Not(Box::new(Filter::Present(path))));
        }
        self.rest = self.rest.trim_start();
        if !self.rest.starts_with('"') {
            return Ok(Filter::Compare(path, operator, self.expect_word("a value")?.to_owned()));
        }

        let rest = self.rest;
        let mut strings = serde_json::Deserializer::from_str(rest).into_iter::<String>();
        let Some(Ok(wanted)) = strings.next() else { return Err(self.expected("a JSON string")) };
        self.rest = &rest[strings.byte_offset()..];
        Ok(Filter::Compare(path, operator, wanted))
    }

    fn take_operator(&mut self) -> Option<Operator> {
        let (word, rest) = self.split_word();
        let operator = match word.to_ascii_lowercase().as_str() {
            "eq" => Operator::Equal,
            "co" => Operator::Contains,
            "sw" => Operator::StartsWith,
            "ew" => Operator::EndsWith,
            "gt" => Operator::Greater,
            "ge" => Operator::GreaterOrEqual,
            "lt" => Operator::Less,
            "le" => Operator::LessOrEqual,
            _ => return None,
        };
        self.rest = rest;
        Some(operator)
    }

    fn take_keyword(&mut self, keyword: &str) -> bool {
        let (word, rest) = self.split_word();
        if !word.eq_ignore_ascii_case(keyword) {
            return false;
        }
        self.rest = rest;
        true
    }

    fn take_symbol(&mut self, symbol: char) -> bool {
        let Some(rest) = self.rest.trim_start().strip_prefix(symbol) else { return false };
        self.rest = rest;
        true
    }

    fn expect_word(&mut self, what: &str) -> Result<&'a str> {
        let (word, rest) = self.split_word();
        if word.is_empty() {
            return Err(self.expected(what));
        }
        self.rest = rest;
        Ok(word)
    }

    fn expect_symbol(&mut self, symbol: char) -> Result<()> {
        if self.take_symbol(symbol) { Ok(()) } else { Err(self.expected(&format!("`{symbol}`"))) }
    }

    fn expect_end(&self) -> Result<()> {
        if self.rest.trim().is_empty() { Ok(()) } else { Err(self.expected("nothing more")) }
    }

    /// The next word, which may be empty, and what follows it.
    fn split_word(&self) -> (&'a str, &'a str) {
        let text: &'a str = self.rest.trim_start();
        let end = text.find(|character: char| character.is_whitespace() || "()[]\"".contains(character));
        text.split_at(end.unwrap_or(text.len()))
    }

    fn expected(&self, what: &str) -> Error {
        match self.rest.trim() {
            "" => Error::invalid_filter(format!("expected {what} at the end")),
            rest => Error::invalid_filter(format!("expected {what} at `{rest:.40}`")),
        }
    }
}
