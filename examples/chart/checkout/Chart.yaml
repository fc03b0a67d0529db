apiVersion: v2
name: checkout
description: A web service with a generated password and a database migration.
version: 1.0.0
