//! The OpenAPI document, made from the table of operations, the tables of requests and the shapes of replies.

use drover_json::Version;
use drover_json::shape::{Kind, Shape};
use drover_model::SLURM_VERSION;
use serde_json::{Value as Json, json};

use super::Offer;
use super::fields::{Row, Table};
use super::operations::Operation;

pub fn document(offer: &Offer) -> Json {
    let (mut paths, mut schemas) = (json!({}), json!({}));
    for (operation, version) in offer.operations() {
        let described = Schemas { version, all: &mut schemas }.operation(&operation);
        paths[operation.path_in(version)][operation.method.to_lowercase()] = described;
    }
    let header = |name| json!({"type": "apiKey", "in": "header", "name": name});
    json!({
        "openapi": "3.0.3",
        "info": {"title": "Drover's Slurm REST API", "version": format!("Slurm-{SLURM_VERSION}")},
        "servers": [{"url": "/"}],
        "security": [{"user": [], "token": []}, {"token": []}, {"bearerAuth": []}],
        "paths": paths,
        "components": {
            "schemas": schemas,
            "securitySchemes": {
                "user": header("X-SLURM-USER-NAME"),
                "token": header("X-SLURM-USER-TOKEN"),
                "bearerAuth": {"type": "http", "scheme": "bearer", "bearerFormat": "JWT"},
            },
        },
    })
}

/// The named schemas, to which those of one version are added as they are referred to.
struct Schemas<'a> {
    version: Version,
    all: &'a mut Json,
}

impl Schemas<'_> {
    fn operation(&mut self, operation: &Operation) -> Json {
        let in_path = operation.path.split(['{', '}']).nth(1);
        let in_path = in_path.map(|name| json!({"in": "path", "name": name, "required": true, "schema": of("string")}));
        let in_query = offered(Table::named(operation.query)).map(|row| {
            json!({"in": "query", "name": row.path, "schema": of(if row.kind == "boolean" { "boolean" } else { "string" })})
        });
        let content = |schema| json!({"application/json": {"schema": schema}});
        let reply = self.named(&format!("openapi_{}", operation.reply), |schemas| {
            schemas.object(&[Shape::named(operation.reply), Shape::named("envelope")])
        });
        let response = |description| json!({"description": description, "content": content(reply.clone())});
        let (root, method) = (operation.root(), operation.method.to_lowercase());
        let mut described = json!({
            "operationId": format!("{root}_{}_{method}_{}", self.version.to_string().replace('.', ""), operation.name),
            "tags": [root],
            "parameters": in_path.into_iter().chain(in_query).collect::<Vec<_>>(),
            "responses": {"200": response("Done"), "default": response("Refused; see errors")},
        });
        if !operation.body.is_empty() {
            described["requestBody"] = json!({"content": content(self.request(operation.body))});
        }
        described
    }

    fn named(&mut self, name: &str, make: impl FnOnce(&mut Self) -> Json) -> Json {
        let name = format!("{}_{name}", self.version);
        if self.all.get(&name).is_none() {
            self.all[&name] = make(self);
        }
        json!({"$ref": format!("#/components/schemas/{name}")})
    }

    fn object(&mut self, shapes: &[Shape]) -> Json {
        let (mut object, version) = (of("object"), self.version);
        for member in shapes.iter().flat_map(|shape| shape.members(version)) {
            put(&mut object, member.path, self.member(member.kind));
        }
        object
    }

    fn member(&mut self, kind: Kind) -> Json {
        let mut shaped = |shape: Shape| self.named(shape.name, |schemas| schemas.object(&[shape]));
        match kind {
            Kind::Text => of("string"),
            Kind::Integer => of("integer"),
            Kind::Real => of("number"),
            Kind::Boolean => of("boolean"),
            Kind::Words | Kind::Texts => list(of("string")),
            Kind::Object(shape) | Kind::Row(shape) => shaped(shape),
            Kind::Optional(shape) | Kind::Record(shape) => {
                let mut object = self.object(&[shape]);
                object["nullable"] = true.into();
                object
            }
            Kind::List(shape) | Kind::Rows(shape) | Kind::Following(shape) => list(shaped(shape)),
            Kind::Lists(shape) => list(list(shaped(shape))),
            Kind::Amount => self.amount("integer"),
            Kind::Fraction => self.amount("number"),
        }
    }

    fn amount(&mut self, number: &str) -> Json {
        let members = json!({"set": of("boolean"), "infinite": of("boolean"), "number": of(number)});
        self.named(&format!("optional_{number}"), |_| json!({"type": "object", "properties": members}))
    }

    fn request(&mut self, name: &str) -> Json {
        self.named(&format!("{name}_request"), |schemas| {
            let (table, mut object) = (Table::named(name), of("object"));
            offered(table).for_each(|row| put(&mut object, row.path, schemas.field(table, row)));
            object
        })
    }

    fn field(&mut self, table: &Table, row: Row) -> Json {
        match row.kind.split_once(':').unwrap_or((row.kind, "")) {
            ("object", name) => self.request(name),
            ("objects", name) => list(self.request(name)),
            ("flags", _) => {
                let flags =
                    table.rows().filter(works).filter_map(|it| it.path.strip_prefix(row.path)?.strip_prefix(':'));
                list(json!({"type": "string", "enum": flags.map(|flag| flag.replace('+', " ")).collect::<Vec<_>>()}))
            }
            ("integer" | "seconds", _) => of("integer"),
            ("boolean", _) => of("boolean"),
            ("amount" | "size" | "limit" | "span" | "time", _) => self.amount("integer"),
            ("fraction", _) => self.amount("number"),
            ("list" | "hosts" | "words" | "texts" | "variables", _) => list(of("string")),
            ("tres", _) => self.member(Kind::List(Shape::named("tres"))),
            _ => of("string"),
        }
    }
}

fn works(row: &Row) -> bool {
    !row.targets.starts_with("refused ") && !row.targets.starts_with("ignored ")
}

fn offered(table: &Table) -> impl Iterator<Item = Row> {
    table.rows().filter(|row| row.kind != "flag" && works(row))
}

fn of(kind: &str) -> Json {
    json!({"type": kind})
}

fn list(items: Json) -> Json {
    json!({"type": "array", "items": items})
}

/// Adds a member, and the objects that its path leads through.
fn put(object: &mut Json, path: &str, schema: Json) {
    let place = path.split('.').fold(object, |holder, name| {
        holder["type"] = "object".into();
        &mut holder["properties"][name]
    });
    *place = schema;
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_operation_has_its_tables_and_a_name_of_its_own() {
        let (offer, mut names) = (Offer::default(), std::collections::BTreeSet::new());
        let document = document(&offer);
        for (operation, version) in offer.operations() {
            let name = &document["paths"][operation.path_in(version)][operation.method.to_lowercase()]["operationId"];
            assert!(names.insert(name.as_str().unwrap()), "{name}");
        }
        let job = &document["components"]["schemas"]["v0.0.44_job"]["properties"];
        assert_eq!(job["step_id"]["properties"]["sluid"], of("string"));
        // Routes that clash are found as the router is built.
        drop(super::super::routes(&offer));
    }
}
