apiVersion: v2
name: webshop
description: A web server with a generated password and a migration.
version: 1.0.0
