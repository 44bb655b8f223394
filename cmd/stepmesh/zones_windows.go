package main

// Windows has no database of time zones, which a route needs for getHours("Europe/Oslo").
import _ "time/tzdata"
