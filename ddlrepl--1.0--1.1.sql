\echo Use "ALTER EXTENSION ddlrepl UPDATE" to load this file. \quit
