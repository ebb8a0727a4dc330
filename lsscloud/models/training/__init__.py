"""From landslides and absences to a tested model."""
