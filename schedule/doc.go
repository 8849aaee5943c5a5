// Package schedule turns cron windows into node counts, as a pure function of
// time. A restart inside a window therefore loses nothing.
//
// A [Window] opens at each start of a cron expression and stays open for a
// length of elapsed time. A [Rule] gives a window a minimum, a maximum or both,
// and a [Schedule] says which rules win at any moment. A minimum of 0 is a
// value like any other, never "not set".
//
// # Expressions
//
// The fields are minute, hour, day of month, month, day of week and an optional
// year (2000 to 2199); there is no field for seconds. A field is a list of
// values, ranges, "*", or steps such as "*/15" and "8-18/2". Ranges may wrap, as
// "FRI-MON" does. Names are short or full and in any case; 0 and 7 are Sunday;
// "?" is "*" in the two day fields. If neither day field is exactly "*", a day
// that matches either one starts the window. The shorthands are @hourly,
// @daily, @midnight, @weekly, @monthly, @yearly and @annually.
//
// # Clock changes
//
// Starts follow the zone's wall clock. A start in a skipped hour moves later by
// the size of the gap: 02:30 becomes 03:30. A start in a repeated hour fires
// once, the first time, unless the hour field is "*" or a step over "*", so
// that an hourly window has no hole.
//
// Zones come from the machine's database, or from the copy that this package
// embeds where the machine has none.
package schedule
